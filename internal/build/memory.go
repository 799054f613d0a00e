package build

import (
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// These bound what a build allocates in all, since the garbage collector need not run meanwhile.
// They were measured with runtime.MemStats, on 8 to 2,048 dimensions.
const (
	bytesPerID, bytesPerName = 250, 300
	// A row's code is made twice, the second time in the order of the partitions.
	bytesPerRow, bytesPerCoordinate = 200, 2
	// The join's lists grow by copying, and the table copies them again.
	bytesPerEntry = 3 * cutoff.EntryBytes
	// Samples and buffers take this much from fullSampleSize rows on, and thrice that when ε is learned.
	sampleBytes, sampleBytesPerDim, fullSampleSize = 5 << 20, 8 << 10, 1000
)

func estimateIDBytes(idCount int, isNamed bool) int64 {
	if isNamed {
		return int64(idCount) * (bytesPerID + bytesPerName)
	}
	return int64(idCount) * bytesPerID
}

func estimateRowBytes(settings *cutoff.Settings, rowCount int, entryCount float64, graphBytes func(int) int64) int64 {
	size := int64(rowCount)*int64(bytesPerRow+bytesPerCoordinate*settings.Dim) + int64(entryCount*bytesPerEntry)
	if graphBytes != nil {
		size += graphBytes(rowCount)
	}
	return size
}

// checkMemory returns an error unless the process can get the memory for the rest of the build.
func (b *builder) checkMemory(entryCount float64) error {
	rowCount := b.rows.Len()
	size := int64(sampleBytes+sampleBytesPerDim*b.Dim) * int64(min(rowCount, fullSampleSize)) / fullSampleSize
	if b.training != nil {
		// Each worker holds the distances between one query's candidates.
		candidateCount := int64(min(b.training.Pool, rowCount))
		size = 3*size + 4*candidateCount*candidateCount*int64(parallel.Workers(b.workers))
	}
	size += estimateIDBytes(len(b.edit.Vectors), b.edit.Names != nil) + estimateRowBytes(&b.Settings, rowCount, entryCount, b.graphBytes)
	return memory.Check(fmt.Sprintf("a build of %d × %d", len(b.edit.Vectors), b.Dim), size)
}

// checkMemory returns an error unless the process can get the memory to extend the table.
func (p *Plan) checkMemory(source Source) error {
	const bytesPerCachedRow = 48
	view := p.view
	// A new row also rewrites those that list it.
	entryCount := float64(len(p.IDs)) * float64(4*getMeanRowLength(view))
	size := estimateIDBytes(len(p.IDs), p.Names != nil) + estimateRowBytes(&view.Settings, len(p.IDs), entryCount, source.GraphBytes)
	uncachedCount := int64(view.Len() - len(view.Encoded.Scales))
	size += uncachedCount * bytesPerCachedRow
	if source.Codes == nil {
		size += uncachedCount * int64(3*view.Dim) // the codes grow by copying
	}
	return memory.Check("the write", size)
}
