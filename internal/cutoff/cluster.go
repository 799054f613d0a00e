package cutoff

import (
	"context"
	"maps"

	"github.com/lotusfilter/lotusfilter/internal/grow"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A Cluster is a duplicate cluster: an inverted list of near-duplicates that
// have one row, and lie in the ball of radius Spread around Center.
type Cluster struct {
	Center []float32
	Spread float32 // Euclidean, not squared

	// IDs are the live members, in no particular order.
	IDs []int64
	// Codes holds at index i the seven-bit code of IDs[i], scaled for cosine and
	// relative to Center. Codes from len(IDs) on have no meaning. A member whose
	// vector is unknown has the zero code, with Spread as its uncertainty.
	Codes *simd.Codes
	// MaxUncertainty is at least Codes.Uncertainty(i) of every member.
	MaxUncertainty float32

	vectors []float32 // parallel to Codes, if the table stores member vectors
}

func newCluster(center []float32, spread float32) *Cluster {
	return &Cluster{Center: center, Spread: spread, Codes: simd.NewSevenBitCodes(center, 0)}
}

// clone also copies the codes that are staged past the last member.
func (c *Cluster) clone() *Cluster {
	clone := *c
	clone.IDs, clone.Codes, clone.vectors = grow.Clone(c.IDs), c.Codes.Clone(), grow.Clone(c.vectors)
	return &clone
}

// Holds reports whether scale·v lies in the cluster's ball.
func (c Cluster) Holds(v []float32, scale float32) bool {
	return space.Radius(simd.ScaledSquaredL2(v, c.Center, scale, 1)) <= c.Spread
}

// GetMemberVector returns the stored vector at index, or nil if none are stored.
func (c *Cluster) GetMemberVector(index int) []float32 {
	if c.vectors == nil {
		return nil
	}
	dim := len(c.Center)
	return c.vectors[index*dim:][:dim:dim]
}

// copyMember copies the code and the vector at index src to index dst.
func (c *Cluster) copyMember(dst, src int) {
	c.Codes.Copy(dst, src)
	copy(c.GetMemberVector(dst), c.GetMemberVector(src))
}

// includeUncertainty raises MaxUncertainty to that of the code at index.
func (c *Cluster) includeUncertainty(index int) {
	c.MaxUncertainty = max(c.MaxUncertainty, c.Codes.Uncertainty(uint32(index)))
}

// Clusters returns the duplicate clusters by row. That of a deleted row has no IDs.
func (v *View) Clusters() map[uint32]*Cluster { return v.ids.clusters }

// IsCluster reports whether a row is a duplicate cluster.
func (v *View) IsCluster(row uint32) bool { return v.ids.clusters[row] != nil }

// MemberIndex returns the index of id in its cluster; ok is false if it is in none.
func (v *View) MemberIndex(id int64) (index uint32, ok bool) {
	index, ok = v.ids.memberIndex[id]
	return index, ok
}

// MemberVector returns the scaled vector of a cluster member, valid until the table
// changes. It is nil if id is in no cluster or the table stores no member vectors.
func (v *View) MemberVector(id int64) []float32 {
	index, ok := v.MemberIndex(id)
	if !ok {
		return nil
	}
	return v.ids.clusters[v.Row(id)].GetMemberVector(int(index))
}

// GetVector returns the vector of an id in a table that stores member vectors.
// getRowVector supplies the vectors of the rows that are not clusters.
func (v *View) GetVector(id int64, getRowVector func(row uint32) []float32) []float32 {
	if vector := v.MemberVector(id); vector != nil {
		return vector
	}
	return getRowVector(v.Row(id))
}

// A stagedMember is an item of an edit that is encoded at an index of a cluster.
type stagedMember struct {
	row         uint32
	index, item int
}

// stageMembers encodes the items that go to clusters, in order, past the last
// member of each. It changes copies of those clusters in a new map, so v may be
// a copy of a view that others read.
func (v *View) stageMembers(ctx context.Context, vectors [][]float32, rowOf []uint32, workers int) ([]stagedMember, error) {
	itemsByRow := map[uint32][]int{}
	for item, row := range rowOf {
		if v.IsCluster(row) {
			itemsByRow[row] = append(itemsByRow[row], item)
		}
	}
	if len(itemsByRow) == 0 {
		return nil, nil
	}
	v.ids.clusters = maps.Clone(v.ids.clusters)
	var members []stagedMember
	for row, items := range itemsByRow {
		c, codes := *v.ids.clusters[row], *v.ids.clusters[row].Codes
		count, capacity := len(c.IDs), len(c.IDs)+len(items)
		codes.Resize(capacity)
		c.IDs, c.Codes = grow.To(c.IDs, capacity)[:count], &codes
		if v.StoresMemberVectors {
			c.vectors = grow.To(c.vectors, capacity*v.Dim)
		}
		v.ids.clusters[row] = &c
		for i, item := range items {
			members = append(members, stagedMember{row, count + i, item})
		}
	}
	return members, v.encodeMembers(ctx, members, vectors, workers)
}

// encodeMembers sets the code of each member from vectors[item], and stores the vector.
func (v *View) encodeMembers(ctx context.Context, members []stagedMember, vectors [][]float32, workers int) error {
	err := parallel.Spans(ctx, workers, len(members), 1024, func(_ *parallel.None, from, to int) error {
		for _, m := range members[from:to] {
			scale, err := space.Scale(vectors[m.item], v.Dim, v.Metric == space.Cosine)
			if err != nil {
				return err
			}
			c := v.ids.clusters[m.row]
			c.Codes.Set(m.index, vectors[m.item], scale)
			if v.StoresMemberVectors {
				space.AppendScaled(c.GetMemberVector(m.index)[:0], vectors[m.item], scale)
			}
		}
		return nil
	})
	for _, m := range members {
		v.ids.clusters[m.row].includeUncertainty(m.index)
	}
	return err
}
