package cutoff

import (
	"io"
	"maps"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// An IndexWriter adds the sections of the index that a table belongs to.
type IndexWriter func(*format.Writer)

// encodeFile writes the table, and then calls writeIndex unless that is nil.
func (v *View) encodeFile(file io.Writer, writeIndex IndexWriter) (format.Digest, error) {
	v, err := v.Packed()
	if err != nil {
		return format.Digest{}, err
	}
	w := format.NewWriter(file)
	w.WriteJSON(format.Settings, savedSettings{v.Settings, v.ids.next})
	format.WriteArray(w, format.Buckets, v.Buckets[:])
	format.WriteArray(w, format.Rows, v.headers)
	format.WriteArray(w, format.Signatures, v.signatures)
	format.WriteArray(w, format.Hashes, v.hashes)
	format.WriteArray(w, format.Neighbors, v.neighbors)
	format.WriteArray(w, format.EntryBuckets, v.entryBuckets)
	v.encodeIDs(w)
	v.encodeNames(w)
	v.encodeClusters(w)
	if writeIndex != nil {
		writeIndex(w)
	}
	err = w.Close()
	return w.Digest(), err
}

func (v *View) encodeIDs(w *format.Writer) {
	var otherIDs []int64
	var otherRows []uint32
	for id, row := range v.All() {
		if id != v.FirstID(row) {
			otherIDs, otherRows = append(otherIDs, id), append(otherRows, row)
		}
	}
	format.WriteArray(w, format.FirstIDs, v.ids.first)
	format.WriteArray(w, format.OtherIDs, otherIDs)
	format.WriteArray(w, format.OtherRows, otherRows)
}

func (v *View) encodeNames(w *format.Writer) {
	ids := slices.Sorted(maps.Keys(v.ids.names))
	var lengths []uint16
	var names []byte
	for _, id := range ids {
		lengths, names = append(lengths, uint16(len(v.Name(id)))), append(names, v.Name(id)...)
	}
	format.WriteArray(w, format.NamedIDs, ids)
	format.WriteArray(w, format.NameLengths, lengths)
	format.WriteArray(w, format.Names, names)
}

func (v *View) encodeClusters(w *format.Writer) {
	rows := slices.Sorted(maps.Keys(v.Clusters()))
	var spreads, centers []float32
	for _, row := range rows {
		c := v.Clusters()[row]
		spreads, centers = append(spreads, c.Spread), append(centers, c.Center...)
	}
	format.WriteArray(w, format.ClusterRows, rows)
	format.WriteArray(w, format.ClusterSpreads, spreads)
	format.WriteArray(w, format.ClusterCenters, centers)

	writeMembers := func(tag format.Tag, encode func(c *Cluster, index int) []byte) {
		w.Stream(tag, func(section io.Writer) error {
			return v.visitMembers(func(c *Cluster, index int) error {
				_, err := section.Write(encode(c, index))
				return err
			})
		})
	}
	var record []byte
	writeMembers(format.MemberCodes, func(c *Cluster, index int) []byte {
		record = c.Codes.AppendRecord(record[:0], index)
		return record
	})
	if v.StoresMemberVectors {
		writeMembers(format.MemberVectors, func(c *Cluster, index int) []byte { return space.Bytes(c.GetMemberVector(index)) })
	}
}

// visitMembers calls visit for every cluster member until it fails. The order,
// that of ascending ids, is the order of members in a file.
func (v *View) visitMembers(visit func(c *Cluster, index int) error) error {
	for _, id := range slices.Sorted(maps.Keys(v.ids.memberIndex)) {
		if err := visit(v.Clusters()[v.Row(id)], int(v.ids.memberIndex[id])); err != nil {
			return err
		}
	}
	return nil
}
