package hnsw

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Read reads the size bytes that [Graph.WriteTo] wrote. The settings and the
// tuning must be those of that graph. If it was saved without FAISS and is read
// with FAISS, Read links the rows that have no links, and tunes the graph.
func Read(r io.Reader, size int64, s Settings, t Tuning) (*Graph, error) {
	if t.EfSearch10 < 0 || t.EfSearch100 < 0 {
		return nil, fmt.Errorf("the graph's efSearch values are %d and %d, but neither may be negative", t.EfSearch10, t.EfSearch100)
	}
	ctx := context.Background()
	loaded, err := readState(ctx, r, size, s, true)
	if err != nil {
		return nil, err
	}
	staged := newStagedGraph(ctx, loaded, s.Neighbors, s.Progress)
	if UsesFAISS && !t.ScanOnly && loaded.linkedCount == loaded.rowCount {
		return newGraph(staged.publish(), t), nil
	}
	return staged.finish(staged.linkNewRows)
}

// Migrate reads an IndexHNSWFlat that FAISS built, repairs it and tunes it.
func Migrate(ctx context.Context, r io.Reader, size int64, s Settings, neighbors Neighbors) (*Graph, error) {
	loaded, err := readState(ctx, r, size, s, false)
	if err != nil {
		return nil, err
	}
	// Links are discarded if they cannot be repaired: without FAISS, or if FAISS
	// chose them by inner product, so that they lead only to rows of large norm.
	if !UsesFAISS || loaded.normsAffectRanking() || loaded.linkedCount < loaded.rowCount {
		loaded.topology = emptyTopology
	}
	staged := newStagedGraph(ctx, loaded, neighbors, s.Progress)
	staged.published = emptyTopology // no search uses the links yet, so they need no private copies
	return staged.finish(func() error {
		for level := staged.maxLevel; level >= 0; level-- {
			staged.setLevel(level)
			if err := staged.repairLevel(space.Range(staged.rowCount)); err != nil {
				return err
			}
		}
		return staged.linkNewRows()
	})
}

// A decoder reads until the first error.
type decoder struct {
	r   io.Reader
	err error
}

// require fails unless the named field is valid.
func (d *decoder) require(isValid bool, field string) {
	if d.err == nil && !isValid {
		d.err = fmt.Errorf("the graph is corrupt or does not match its settings: invalid %s", field)
	}
}

func (d *decoder) readBytes(dst []byte) {
	for chunk := range slices.Chunk(dst, chunkSize) {
		if d.err == nil {
			_, d.err = io.ReadFull(d.r, chunk)
		}
	}
}

func readValue[T any](d *decoder) (value T) {
	if d.err == nil {
		d.err = binary.Read(d.r, binary.LittleEndian, &value)
	}
	return value
}

// readArray reads an array that must be as long as dst.
func readArray[T any](d *decoder, dst []T) {
	d.require(readValue[uint64](d) == uint64(len(dst)), "array length")
	d.readBytes(space.Bytes(dst))
}

func readState(ctx context.Context, r io.Reader, size int64, s Settings, hasCenter bool) (state, error) {
	if err := s.Check(); err != nil {
		return state{}, err
	}
	d := &decoder{r: bufio.NewReader(io.LimitReader(r, size))}
	loaded, rowCount, err := d.readLayout(size, s.withDefaults())
	if err == nil {
		if err = d.readContents(ctx, &loaded, rowCount, hasCenter); err != nil {
			loaded.free()
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the graph is truncated: %w", io.ErrUnexpectedEOF)
	}
	return loaded, err
}

// readLayout reads up to the level counts, and allocates a storage for rowCount rows.
func (d *decoder) readLayout(size int64, s Settings) (_ state, rowCount int, _ error) {
	graphHeader := readValue[header](d)
	expectedHeader, _ := s.headers(graphHeader.RowCount)
	d.require(graphHeader == expectedHeader, "header")
	d.require(graphHeader.RowCount >= 0 && graphHeader.RowCount <= min(size/int64(4*s.Dim), space.MaxRows), "row count")
	levelOffsets := s.levelOffsets()
	readArray(d, s.levelProbabilities())
	readArray(d, levelOffsets)
	d.require(slices.Equal(levelOffsets, s.levelOffsets()), "level offsets")
	linkedCount := readValue[uint64](d)
	d.require(linkedCount <= uint64(graphHeader.RowCount), "linked row count")
	if d.err != nil {
		return state{}, 0, d.err
	}

	var temporary arena.Arena
	defer temporary.Free()
	levelCounts, err := arena.Allocate[int32](&temporary, int(linkedCount))
	if err != nil {
		return state{}, 0, err
	}
	d.readBytes(space.Bytes(levelCounts))
	var linkCount int64
	for _, levelCount := range levelCounts {
		linkCount += int64(s.levelOffset(int(levelCount)))
		d.require(levelCount >= 1 && int(levelCount) < len(levelOffsets) && linkCount <= size/4, "level count")
	}
	if d.err != nil {
		return state{}, 0, d.err
	}
	store, err := newStorage(s, make([]float32, s.Dim), int(graphHeader.RowCount), levelCounts)
	if err != nil {
		return state{}, 0, err
	}
	loaded := store.emptyState()
	loaded.linkedCount = len(levelCounts)
	return loaded, int(graphHeader.RowCount), nil
}

func (d *decoder) readContents(ctx context.Context, s *state, rowCount int, hasCenter bool) error {
	// The offsets follow from the level counts. The unused end of s.links can hold them for comparison.
	offsets := space.Bytes(s.offsets[:s.linkedCount+1])
	savedOffsets := space.Bytes(s.links[s.scratchOffset:])[:len(offsets)]
	d.require(readValue[uint64](d) == uint64(s.linkedCount+1), "offset count")
	d.readBytes(savedOffsets)
	d.require(slices.Equal(savedOffsets, offsets), "offsets")
	arena.ReleasePages(savedOffsets)

	readArray(d, s.links[:s.offsets[s.linkedCount]])
	end := readValue[footer](d)
	s.entryPoint, s.maxLevel = end.EntryPoint, int(end.MaxLevel)
	d.require(d.err == nil && s.hasValidLinks(), "links")
	_, expectedHeader := s.headers(int64(rowCount))
	d.require(readValue[header](d) == expectedHeader, "vector header")
	readArray(d, s.vectors[:rowCount*s.Dim])
	if hasCenter {
		readArray(d, s.codes.Center)
	}
	d.require(d.err == nil && s.hasFiniteDistances(rowCount), "vector values")
	if d.err != nil {
		return d.err
	}
	if !hasCenter {
		copy(s.codes.Center, (&space.Space{Vector: s.vector, Scales: unitScales(rowCount)}).Median(s.Dim))
	}
	return s.appendRows(ctx, rowCount, func(int, []float32) {})
}

// hasValidLinks reports whether every link leads to a row of its level, which FAISS does not check.
func (s *state) hasValidLinks() bool {
	if s.linkedCount == 0 {
		return s.topology == emptyTopology
	}
	isOnLevel := func(row uint32, level int) bool {
		return int(row) < s.linkedCount && (level == 0 || s.topLevel(row) >= level)
	}
	for row := range uint32(s.linkedCount) {
		for level := range s.topLevel(row) + 1 {
			for _, link := range s.levelSlots(s.rowLinks(row), level) {
				if link != noRow && !isOnLevel(link, level) {
					return false
				}
			}
		}
		if s.topLevel(row) > s.maxLevel {
			return false
		}
	}
	return isOnLevel(s.entryPoint, s.maxLevel)
}

// hasFiniteDistances reports whether no distance can overflow or be NaN, which would hang FAISS's search.
func (s *storage) hasFiniteDistances(rowCount int) bool {
	for row := range uint32(rowCount) {
		if _, err := space.Scale(s.vector(row), s.Dim, false); err != nil {
			return false
		}
	}
	// The centre is a median, whose squared norm is at most twice the limit for a row.
	return simd.Dot(s.codes.Center, s.codes.Center) <= 2.1e37
}
