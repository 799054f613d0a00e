package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// queryCount is the size of the training and of the test queries.
const queryCount = 1000

// A dataset is vectors with two disjoint sets of held-out queries. Its metric
// is squared L2, as in the paper.
type dataset struct {
	name              string
	base, train, test [][]float32
	file              string // base, as an .npy file, once there is one
}

func (d *dataset) dim() int { return len(d.base[0]) }

func (r *run) open(path string) [][]float32 {
	vectors, err := vecfile.Open(path, "")
	if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path, getCacheDir()) {
		err = fmt.Errorf("%w; run bench/setup.sh", err)
	}
	check(err)
	r.closeLater(vectors)
	return vectors.Rows
}

// realSets are those that setup.sh makes.
var realSets = []string{"text", "images", "questions", "packages"}

// load returns one of Config.Data.
func (r *run) load(name string) *dataset {
	d := &dataset{name: name}
	var rows, dim int
	_, err := fmt.Sscanf(name, "generated:%dx%d", &rows, &dim)
	generated := err == nil
	if generated {
		d.name = fmt.Sprintf("generated-%dx%d", rows, dim)
		r.makeGenerated(d.name, rows, dim)
	} else if !slices.Contains(realSets, name) {
		return r.shrink(r.loadFile(name))
	}
	d.file = getCachedPath(d.name, "base")
	d.base = r.open(d.file)
	d.train = r.open(getCachedPath(d.name, "train"))
	d.test = r.open(getCachedPath(d.name, "test"))
	if generated {
		return d
	}
	return r.shrink(d)
}

func getCachedPath(name, part string) string {
	return filepath.Join(getCacheDir(), "data", name+"."+part+".npy")
}

func (r *run) makeGenerated(name string, rows, dim int) {
	if _, err := os.Stat(getCachedPath(name, "base")); err == nil {
		return
	}
	if min(rows, dim) < 1 || exceedsLimits(rows, dim) {
		check(fmt.Errorf("cannot generate %d vectors of %d dimensions", rows, dim))
	}
	r.logf("making %s", name)
	check(os.MkdirAll(filepath.Dir(getCachedPath(name, "base")), 0o777))
	check(vecfile.WriteNPY(getCachedPath(name, "train"), must(synthetic.Generate(r.ctx, queryCount, dim, 1))))
	check(vecfile.WriteNPY(getCachedPath(name, "test"), must(synthetic.Generate(r.ctx, queryCount, dim, 2))))
	defer debug.FreeOSMemory()
	// The base comes last and whole, as it marks a finished set.
	check(vecfile.WriteNPY(getCachedPath(name, "partial"), must(synthetic.Generate(r.ctx, rows, dim, 3))))
	check(os.Rename(getCachedPath(name, "partial"), getCachedPath(name, "base")))
}

func exceedsLimits(rows, dim int) bool { return rows > table.MaxRows || dim > table.MaxDim }

func (r *run) loadFile(path string) *dataset {
	d := &dataset{name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	var queries [][]float32
	all := r.open(path)
	if r.Queries != "" {
		d.base = all
		queries = r.open(r.Queries)
	} else {
		heldOut := space.Sample(len(all), min(2*queryCount, len(all)/5), 0)
		for row, v := range all {
			if len(queries) < len(heldOut) && heldOut[len(queries)] == uint32(row) {
				queries = append(queries, v)
			} else {
				d.base = append(d.base, v)
			}
		}
	}
	for i, q := range head(queries, 2*queryCount) {
		if i%2 == 0 {
			d.test = append(d.test, q)
		} else {
			d.train = append(d.train, q)
		}
	}
	if len(d.train) == 0 {
		check(fmt.Errorf("%s: too few queries or vectors", path))
	}
	return d
}

func (r *run) shrink(d *dataset) *dataset {
	if !r.Quick {
		return d
	}
	return &dataset{name: d.name, base: head(d.base, 8000), train: head(d.train, 100), test: head(d.test, 100)}
}

func head[T any](s []T, n int) []T { return s[:min(n, len(s))] }

func (r *run) getBaseFile(d *dataset) string {
	if d.file == "" {
		d.file = r.saveFloats(d.base)
	}
	return d.file
}

// candidates are the nearest ids of some queries, and their distances.
type candidates struct {
	ids       [][]int64
	distances [][]float32
}

func (c *candidates) add(ids []int64, distances []float32) {
	c.ids = append(c.ids, ids)
	c.distances = append(c.distances, distances)
}

// top returns a packed copy of the first candidateCount candidates of each query.
func (c candidates) top(candidateCount int) (top candidates) {
	ids, distances := make([]int64, 0, candidateCount*len(c.ids)), make([]float32, 0, candidateCount*len(c.ids))
	for i := range c.ids {
		offset := len(ids)
		ids = append(ids, head(c.ids[i], candidateCount)...)
		distances = append(distances, head(c.distances[i], candidateCount)...)
		top.add(ids[offset:], distances[offset:])
	}
	return top
}

// first returns the candidates of the first n queries.
func (c candidates) first(n int) candidates {
	return candidates{head(c.ids, n), head(c.distances, n)}
}

// orderOnly returns the candidates without their distances.
func (c candidates) orderOnly() candidates {
	return candidates{c.ids, make([][]float32, len(c.ids))}
}

// findManyCandidates returns exact candidates for so many queries (the test queries,
// then base vectors) that no cache holds their part of a table.
func (r *run) findManyCandidates(d *dataset, candidateCount int) candidates {
	queries := append([][]float32{}, d.test...)
	for _, row := range space.Sample(len(d.base), r.chooseSize(9000, 900), 11) {
		queries = append(queries, d.base[row])
	}
	c := r.findExactCandidates(d, queries, candidateCount)
	// Base vectors near in number may be near in space, which would warm the caches.
	synthetic.Shuffle(len(c.ids), func(i, j int) {
		c.ids[i], c.ids[j] = c.ids[j], c.ids[i]
		c.distances[i], c.distances[j] = c.distances[j], c.distances[i]
	})
	return c.top(candidateCount)
}

func (r *run) findExactCandidates(d *dataset, queries [][]float32, candidateCount int) (c candidates) {
	seed, _, err := space.New(r.ctx, head(d.base, 1000), d.dim(), false, 0)
	check(err)
	all := must(seed.NewCompatible(r.ctx, d.base, false)) // unlike New, it keeps copies
	for _, found := range must(all.FindNearest(r.ctx, must(all.NewCompatible(r.ctx, queries, false)), space.Range(len(queries)), candidateCount)) {
		ids, distances := make([]int64, len(found)), make([]float32, len(found))
		for i, n := range found {
			ids[i], distances[i] = int64(n.Row()), n.Distance()
		}
		c.add(ids, distances)
	}
	return c
}

func (d *dataset) gatherVectors(ids []int64) [][]float32 {
	vectors := make([][]float32, len(ids))
	for i, id := range ids {
		vectors[i] = d.base[id]
	}
	return vectors
}

// computeMeanCost returns the mean cost of the results of the first test queries.
func (d *dataset) computeMeanCost(results [][]int64, lambda float64) (mean filter.Score) {
	n := float64(len(results))
	for i, ids := range results {
		s := must(filter.Cost(table.L2, d.test[i], d.gatherVectors(ids), lambda))
		mean.F += s.F / n
		mean.Distance += s.Distance / n
		mean.Gap += s.Gap / n
	}
	return mean
}
