package cutoff

import (
	"io"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// decodeFile reads a file of any version. A file with a valid checksum may still
// be malformed, so it validates all that could make a query index out of range.
func decodeFile(file io.ReaderAt, size int64, mapping []byte, readIndex IndexReader) (*View, error) {
	r, err := format.NewReader(file, size, mapping)
	if err != nil {
		return nil, err
	}
	v := newView(Settings{})
	v.origin.digest = r.Digest
	steps := []func(*format.Reader) error{v.decodeSettings, v.decodeRows, v.decodeClusters, v.decodeIDs, v.decodeNames}
	for _, decode := range steps {
		err := decode(r)
		if r.Err() != nil {
			return nil, r.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	v.StoresMemberVectors = readIndex != nil && r.Has(format.MemberVectors)
	if err := v.decodeMembers(r); err != nil {
		return nil, format.WrapCorrupt(err)
	}
	defer v.finishVersion() // after readIndex, which may set the distance scale
	if readIndex == nil {
		v.readOnly = r.HasUnread()
		return v, nil
	}
	return v, readIndex(v, r)
}

func (v *View) decodeSettings(r *format.Reader) error {
	var s savedSettings
	r.ReadJSON(format.Settings, &s)
	buckets := format.ReadArray[float32](r, format.Buckets)
	increasing := len(buckets) == len(Buckets{}) && buckets[0] == 0
	for i := 1; i < len(buckets); i++ {
		increasing = increasing && buckets[i] > buckets[i-1]
	}
	for _, setting := range []struct {
		name  string
		valid bool
	}{
		{"buckets", increasing},
		{"metric", space.CheckMetric(s.Metric) == nil},
		{"dim", s.Dim >= 1 && s.Dim <= space.MaxDim},
		{"near_duplicate_bucket", s.NearDuplicateBucket > 0},
		{"min_coverage", s.MinCoverage >= max(s.NearDuplicateBucket, s.EpsilonBucket)},
		{"distance_scale", s.DistanceScale >= 0},
		{"neighbor_count", s.NeighborCount >= 0 && s.NeighborCount <= MaxNeighbors},
		{"built_rows", s.BuiltRows >= 0 && s.BuiltRows <= space.MaxRows},
		{"built_ids", s.BuiltIDs >= 0 && s.BuiltIDs <= space.MaxRows},
		{"recall", s.Recall >= 0 && s.Recall <= 1},
	} {
		if !setting.valid {
			return format.Corruptf("setting %s is out of range", setting.name)
		}
	}
	v.Settings, v.ids = s.Settings, newIDSet(0)
	v.Buckets, v.ids.next = (*Buckets)(buckets), s.NextID
	return nil
}

func (v *View) decodeRows(r *format.Reader) error {
	v.headers = format.ReadArray[header](r, format.Rows)
	v.signatures, v.hashes = format.ReadArray[uint16](r, format.Signatures), format.ReadArray[uint16](r, format.Hashes)
	v.neighbors, v.entryBuckets = format.ReadArray[uint32](r, format.Neighbors), format.ReadArray[uint8](r, format.EntryBuckets)
	if r.Version == 1 {
		v.hashes = slices.Repeat([]uint16{noHash}, v.Len())
	}
	if v.Len() > space.MaxRows || len(v.signatures) != v.Len() || len(v.hashes) != v.Len() {
		return format.Corruptf("it has %d rows, %d signatures and %d hashes", v.Len(), len(v.signatures), len(v.hashes))
	}
	end := 0
	for row, h := range v.headers {
		if int(h.start) != end || h.within() > h.length() {
			return format.Corruptf("the header of row %d is invalid", row)
		}
		end += h.length()
	}
	if len(v.neighbors) != end || len(v.entryBuckets) != end {
		return format.Corruptf("its rows have %d entries, but it has %d neighbors and %d entry buckets", end, len(v.neighbors), len(v.entryBuckets))
	}
	rowCount := uint32(v.Len())
	for _, row := range v.neighbors {
		if row >= rowCount {
			return format.Corruptf("an entry refers to row %d, but the row count is %d", row, rowCount)
		}
	}
	v.countCoverages()
	return nil
}

func (v *View) decodeClusters(r *format.Reader) error {
	rows := format.ReadArray[uint32](r, format.ClusterRows)
	spreads, centers := format.ReadArray[float32](r, format.ClusterSpreads), format.ReadArray[float32](r, format.ClusterCenters)
	if len(spreads) != len(rows) || len(centers) != len(rows)*v.Dim {
		return format.Corruptf("it has %d clusters, %d spreads and %d center coordinates", len(rows), len(spreads), len(centers))
	}
	for i, row := range rows {
		c := newCluster(centers[i*v.Dim:][:v.Dim:v.Dim], spreads[i])
		_, err := space.Scale(c.Center, v.Dim, false)
		if err != nil || row >= uint32(v.Len()) || v.IsCluster(row) || !(c.Spread > 0) {
			return format.Corruptf("the row, center or spread of cluster %d is invalid", i)
		}
		v.ids.clusters[row] = c
	}
	return nil
}

// These are upper bounds on the memory that an idSet needs for a row, and for a map entry.
const bytesPerRow, bytesPerMapEntry = 24, 128

func (v *View) decodeIDs(r *format.Reader) error {
	firstIDs := format.ReadArray[int64](r, format.FirstIDs)
	otherIDs, otherRows := format.ReadArray[int64](r, format.OtherIDs), format.ReadArray[uint32](r, format.OtherRows)
	if len(firstIDs) != v.Len() || len(otherIDs) != len(otherRows) {
		return format.Corruptf("it has %d first ids for %d rows, and %d other ids for %d rows", len(firstIDs), v.Len(), len(otherIDs), len(otherRows))
	}
	if err := memory.Check("reading the ids", int64(v.Len())*bytesPerRow+int64(len(otherIDs))*bytesPerMapEntry); err != nil {
		return err
	}
	ids := slices.Concat(firstIDs, otherIDs)
	v.ids.addRows(v.Len())
	v.ids.reserveIndex(ids)
	for i, id := range ids {
		row := uint32(i)
		if i >= v.Len() {
			row = otherRows[i-v.Len()]
		} else if id == noID {
			continue
		}
		if id < 0 || uint64(id) >= v.ids.next || row >= uint32(v.Len()) || v.Row(id) != NoRow {
			return format.Corruptf("id %d of row %d is repeated or out of range", id, row)
		}
		v.ids.add(id, row)
	}
	return nil
}

func (v *View) decodeNames(r *format.Reader) error {
	ids, lengths := format.ReadArray[int64](r, format.NamedIDs), format.ReadArray[uint16](r, format.NameLengths)
	nameBytes := format.ReadArray[byte](r, format.Names)
	if len(ids) != len(lengths) {
		return format.Corruptf("it has %d named ids, but %d name lengths", len(ids), len(lengths))
	}
	if err := memory.Check("reading the names", int64(len(ids))*bytesPerMapEntry+int64(len(nameBytes))); err != nil {
		return err
	}
	names := string(nameBytes)
	for i, id := range ids {
		length, row := int(lengths[i]), v.Row(id)
		if length == 0 || length > len(names) || row == NoRow {
			return format.Corruptf("the name of id %d is invalid", id)
		}
		v.ids.put(id, row, names[:length])
		names = names[length:]
	}
	return nil
}

// decodeMembers reads the codes and the vectors of the cluster members. Format 2
// has no codes: they are computed from the vectors, or else are unknown.
func (v *View) decodeMembers(r *format.Reader) error {
	recordSize, vectorSize := simd.RecordSize(v.Dim), 4*v.Dim
	bytesPerMember := 2 * recordSize // allows for padding
	if v.StoresMemberVectors {
		bytesPerMember += vectorSize
	}
	if err := memory.Check("reading the duplicate clusters", int64(len(v.ids.memberIndex))*int64(bytesPerMember)); err != nil {
		return err
	}
	for _, c := range v.Clusters() {
		c.Codes.Resize(len(c.IDs))
		for index := range c.IDs {
			c.Codes.SetUnknown(index, c.Spread)
		}
		if v.StoresMemberVectors {
			c.vectors = make([]float32, len(c.IDs)*v.Dim)
		}
	}

	hasCodes := r.Has(format.MemberCodes)
	var err error
	if hasCodes {
		record := make([]byte, recordSize)
		err = v.readMembers(r, format.MemberCodes, record, func(c *Cluster, index int) error { return c.Codes.SetRecord(index, record) })
	}
	if err == nil && r.Has(format.MemberVectors) && (v.StoresMemberVectors || !hasCodes) {
		vector := make([]float32, v.Dim)
		err = v.readMembers(r, format.MemberVectors, space.Bytes(vector), func(c *Cluster, index int) error {
			_, err := space.Scale(vector, v.Dim, v.Metric == space.Cosine)
			if err == nil && !hasCodes {
				c.Codes.Set(index, vector, 1)
			}
			copy(c.GetMemberVector(index), vector)
			return err
		})
	}
	for _, c := range v.Clusters() {
		for index := range c.IDs {
			c.includeUncertainty(index)
		}
	}
	return err
}

// readMembers reads each member's part of a section into buffer, and then calls decode.
func (v *View) readMembers(r *format.Reader, tag format.Tag, buffer []byte, decode func(c *Cluster, index int) error) error {
	return r.Stream(tag, func(section io.Reader, length int64) error {
		if count := len(v.ids.memberIndex); length != int64(count)*int64(len(buffer)) {
			return format.Corruptf("section %q has %d bytes, expected %d for each of %d cluster members", tag, length, len(buffer), count)
		}
		return v.visitMembers(func(c *Cluster, index int) error {
			if _, err := io.ReadFull(section, buffer); err != nil {
				return err
			}
			return decode(c, index)
		})
	})
}
