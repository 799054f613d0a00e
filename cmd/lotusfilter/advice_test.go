package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// advice matches a flag with its value in an error.
var advice = regexp.MustCompile(`(--[a-z-]+) '([^']*)'`)

// TestFilesAreReadOrTheirAdviceWorks imports each file, and follows the error's advice if it has a choice to make.
func TestFilesAreReadOrTheirAdviceWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	const two = `a [0.5,1.5] b [2.5,3.5]`
	for name, c := range map[string]struct {
		file, text string
		flags      []string
		// choices holds, for each error in turn, the number of the flag to take from it.
		choices  []int
		expected string
	}{
		"GloVe with quotation marks": {"x.txt", "\"go 0.5 1.5\nhome 2.5 3.5\nnow\" 4.5 5.5\n", nil, nil, `"go [0.5,1.5] home [2.5,3.5] now" [4.5,5.5]`},
		"GloVe with a comma":         {"x.txt", "the 0.5 1.5\n, 2.5 3.5\n# 4.5 5.5\n1 6.5 7.5\nof 0.1 0.2\n", nil, nil, `# [4.5,5.5] , [2.5,3.5] 1 [6.5,7.5] of [0.1,0.2] the [0.5,1.5]`},
		"word2vec":                   {"x.txt", "2 2\na 0.5 1.5 \nb 2.5 3.5 \n", nil, nil, two},
		"node2vec":                   {"x.txt", "2 2\n17 0.5 1.5\n4 2.5 3.5\n", nil, nil, `17 [0.5,1.5] 4 [2.5,3.5]`},
		"node ids":                   {"x.txt", "17 0.5 1.5\n4 2.5 3.5\n", []string{"--id-column", "1"}, []int{0}, `17 [0.5,1.5] 4 [2.5,3.5]`},
		"integers that are no ids":   {"x.csv", "17,0.5\n4,2.5\n", []string{"--id-column", "1"}, []int{1}, `17 [17,0.5] 4 [4,2.5]`},
		"pandas' index":              {"x.csv", ",0,1\na,0.5,1.5\nb,2.5,3.5\n", nil, nil, two},
		"pandas' index, by name":     {"x.csv", ",text,embedding\na,x,\"[0.5,1.5]\"\nb,y,\"[2.5,3.5]\"\n", []string{"--id-column", ""}, nil, two},
		"an id like a comment":       {"x.csv", "# Intro,0.5,1.5\nb,2.5,3.5\n", nil, nil, `# Intro [0.5,1.5] b [2.5,3.5]`},
		"a comment":                  {"x.csv", "# 2 rows\na,0.5,1.5\nb,2.5,3.5\n", nil, nil, two},
		"numbered columns":           {"x.csv", "id,1,2\na,0.5,1.5\nb,2.5,3.5\n", nil, nil, two},
		"years as a header":          {"x.csv", "sku,2024,2025\na,0.5,1.5\nb,2.5,3.5\n", []string{"--id-column", "1"}, []int{0}, two},
		"years as data":              {"x.csv", "a,2024,2025\nb,2.5,3.5\n", nil, []int{1}, `a [2024,2025] b [2.5,3.5]`},
		"a total":                    {"x.csv", "id,x,y\na,0.5,1.5\nb,2.5,3.5\nTotal,3,5\n", nil, []int{0}, two},
		"a row named total":          {"x.csv", "id,x,y\nb,2.5,3.5\ntotal,3,5\n", nil, []int{1}, `b [2.5,3.5] total [3,5]`},
		"a column beside numbered":   {"x.csv", "id,year,e0,e1\na,1999,0.5,1.5\nb,2001,2.5,3.5\n", nil, []int{0}, two},
		"that column kept":           {"x.csv", "id,year,e0,e1\na,1999,0.5,1.5\n", nil, []int{1}, `a [1999,0.5,1.5]`},
		"COPY text":                  {"x.tsv", "docs\\\\a.md\t[0.5,1.5]\n", nil, nil, `docs\a.md [0.5,1.5]`},
		"Windows paths":              {"x.tsv", "docs\\new.md\t[0.5,1.5]\n\\\\host\\a\t[2.5,3.5]\n", nil, nil, `\\host\a [2.5,3.5] docs\new.md [0.5,1.5]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			path, docs, exported := filepath.Join(directory, c.file), filepath.Join(directory, "docs"), filepath.Join(directory, "out.jsonl")
			expect.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
			args := slices.Concat([]string{"import", docs, path, "--metric", "l2"}, c.flags)
			for _, choice := range c.choices {
				output, err := exec.Command("lotusfilter", args...).CombinedOutput()
				flags := advice.FindAllStringSubmatch(string(output), -1)
				expect.True(t, err != nil && len(flags) > choice, "expected an error with advice, got %s", output)
				args = append(args, flags[choice][1:]...)
			}
			runSuccessfully(t, args...)
			runSuccessfully(t, "export", docs, exported)
			var got []string
			for line := range strings.Lines(string(expect.Must(os.ReadFile(exported)))) {
				got = append(got, gjson.Get(line, "id").Str, gjson.Get(line, "vector").Raw)
			}
			expect.Equal(t, strings.Join(got, " "), c.expected)
		})
	}
}
