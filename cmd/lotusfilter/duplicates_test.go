package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// findGroupsByBruteForce returns the connected components of two or more vectors, sorted.
func findGroupsByBruteForce(vectors [][]float32, threshold float64) (groups [][]int) {
	isVisited := make([]bool, len(vectors))
	for first := range vectors {
		var group []int
		if !isVisited[first] {
			group, isVisited[first] = []int{first}, true
		}
		for i := 0; i < len(group); i++ {
			for other, vector := range vectors {
				if !isVisited[other] && oracle.L2(vectors[group[i]], vector) <= threshold {
					group, isVisited[other] = append(group, other), true
				}
			}
		}
		if slices.Sort(group); len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

func listDuplicates(t *testing.T, args ...string) (groups [][]int) {
	previousSize := 1 << 30
	for line := range strings.Lines(string(runSuccessfully(t, append([]string{"duplicates"}, args...)...))) {
		var group struct {
			Size int
			IDs  []json.Number
		}
		expect.NoError(t, json.Unmarshal([]byte(line), &group))
		expect.True(t, group.Size == len(group.IDs) && group.Size <= previousSize, "got %s after a group of %d", line, previousSize)
		ids := mapSlice(group.IDs, func(id json.Number) int { return expect.Must(strconv.Atoi(id.String())) })
		groups, previousSize = append(groups, slices.Sorted(slices.Values(ids))), group.Size
	}
	return slices.SortedFunc(slices.Values(groups), slices.Compare)
}

func TestDuplicatesListsEveryGroup(t *testing.T) {
	// There are 30 groups of three, a duplicate cluster, and exact copies inside and outside it.
	rng := oracle.Rand(1)
	vectors := oracle.Gaussian(rng, make([]float32, 64), 1, 1000)
	for i := range 30 {
		vectors = append(vectors, oracle.Gaussian(rng, vectors[i], 0.01, 2)...)
	}
	vectors = append(vectors, oracle.Gaussian(rng, vectors[100], 0.08, 400)...)
	vectors = append(vectors, vectors[200], vectors[1400])

	index, tableAlone, docs := buildFile(t, "build", vectors), buildFile(t, "table", vectors), filepath.Join(t.TempDir(), "docs")
	runSuccessfully(t, "import", docs, saveVectors(t, vectors), "--metric", "l2")
	for _, path := range []string{index, tableAlone, docs} {
		expect.Equal(t, listDuplicates(t, path), findGroupsByBruteForce(vectors, 10))
	}
	for _, threshold := range []float64{0, 0.1, 30} {
		expected, text := findGroupsByBruteForce(vectors, threshold), fmt.Sprint(threshold)
		expect.Equal(t, listDuplicates(t, index, "--threshold", text), expected)
		expect.Equal(t, listDuplicates(t, docs, "--threshold", text), expected)
	}

	output, err := exec.Command("lotusfilter", "duplicates", tableAlone, "--threshold", "0.1").CombinedOutput()
	expect.True(t, err != nil && strings.Contains(string(output), "--epsilon 0.1"), "got %s", output)
	expect.Equal(t, listDuplicates(t, buildFile(t, "table", vectors, "--epsilon", "0.1"), "--threshold", "0.1"), findGroupsByBruteForce(vectors, 0.1))
}
