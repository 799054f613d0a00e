//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// tutorial has a test of its own, which follows it step by step.
const tutorial = "docs/tutorial.md"

// fragmentPrelude declares what the manual's fragments take for granted.
const fragmentPrelude = `package manual

import (
	"context"
	"errors"
	"io"

	faiss "github.com/DataIntelligenceCrew/go-faiss"
	"github.com/cloudwego/eino/components/retriever"
	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/eino"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/opensearch"
	"github.com/lotusfilter/lotusfilter/pgvector"
	"github.com/lotusfilter/lotusfilter/table"
)

var (
	ctx                       context.Context
	vectors                   [][]float32
	query, queries, distances []float32
	ids                       []int64
	names                     []string
	keep                      []int
	index                     faiss.Index
	ix                        *lotusfilter.Index
	t                         *table.Table
	db                        pgvector.DB
	cluster                   opensearch.Client
	inner                     retriever.Retriever
	err                       = errors.New("")
)
`

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	// GitHub drops these from a heading to make its anchor.
	punctuation = regexp.MustCompile(`[^\pL\d #\n-]`)
	// A fragment need not use what it declares.
	harmless = regexp.MustCompile(`(?m)^(#.*|.*declared and not used.*)$`)
)

func manualPages() []string {
	return append(expect.Must(filepath.Glob("docs/*.md")), "README.md")
}

func TestManualLinks(t *testing.T) {
	for _, page := range append(manualPages(), "CHANGELOG.md") {
		prose := goBlock.ReplaceAllString(string(expect.Must(os.ReadFile(page))), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page))))
			headings := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(target)), ""), " ", "-")
			if err != nil || match[2] != "" && !strings.Contains(headings, "#-"+match[2]+"\n") {
				t.Errorf("%s: the link %s is broken: %v", page, match[0], err)
			}
		}
	}
}

func TestManualCode(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the manual")
	}
	t.Parallel()
	checkCode(t, slices.DeleteFunc(manualPages(), func(page string) bool { return page == tutorial })...)
}

// checkCode compiles the blocks of Go in the pages. A block is a whole file if
// it starts with its package clause, and otherwise the body of a function.
func checkCode(t *testing.T, pages ...string) {
	fragments, count := fragmentPrelude, 0
	for _, page := range pages {
		text := string(expect.Must(os.ReadFile(page)))
		for _, match := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			code, line := text[match[2]:match[3]], 1+strings.Count(text[:match[2]], "\n")
			// This makes the compiler name the page in its errors.
			position := fmt.Sprintf("//line %s:%d\n", page, line)
			switch {
			case strings.HasPrefix(code, "package main") && strings.Contains(code, "fmt.Print"):
				runProgram(t, page, position+code)
			case strings.HasPrefix(code, "package "):
				compile(t, position+code)
			default:
				fragments += "func _() {\n" + position + code + "}\n"
			}
			count++
		}
	}
	expect.True(t, count > 5, "found only %d blocks of Go", count)
	compile(t, fragments)
}

func goFile(t *testing.T, code string) string {
	path := filepath.Join(t.TempDir(), "main.go")
	expect.NoError(t, os.WriteFile(path, []byte(code), 0o666))
	return path
}

func compile(t *testing.T, code string) {
	out, err := exec.Command("go", "build", "-gcflags=-e", "-o", os.DevNull, goFile(t, code)).CombinedOutput()
	expect.True(t, err == nil || len(out) > 0, "go build: %v", err)
	complaints := strings.TrimSpace(harmless.ReplaceAllString(string(out), ""))
	if complaints != "" {
		t.Error(complaints)
	}
}

// runProgram checks that each line that a program prints appears in one of its comments.
func runProgram(t *testing.T, page, code string) {
	out, err := exec.Command("go", "run", goFile(t, code)).CombinedOutput()
	expect.True(t, err == nil && len(out) > 0, "%s: %v\n%s", page, err, out)
	for line := range strings.Lines(string(out)) {
		if !strings.Contains(code, "// "+line) {
			t.Errorf("%s: the program prints %q, which no comment says", page, line)
		}
	}
}
