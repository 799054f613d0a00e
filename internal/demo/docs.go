// Package demo supplies real text and a way to embed it, with no download.
package demo

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// A Doc is the first paragraph of a function's doc comment.
type Doc struct {
	Package string
	Text    string
}

// FindStandardLibrary returns the directory of the Go standard library's source.
func FindStandardLibrary(ctx context.Context) (string, error) {
	root := os.Getenv("GOROOT")
	if root == "" {
		out, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
		if err != nil {
			return "", fmt.Errorf("cannot find the Go standard library; install Go or set GOROOT: %w", err)
		}
		root = strings.TrimSpace(string(out))
	}
	return filepath.Join(root, "src"), nil
}

// skippedDirectories hold code that is not part of a library.
var skippedDirectories = []string{"cmd", "testdata", "vendor"}

func isSource(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
}

// ReadDocs returns the docs of the functions under dir, or of the standard library if dir is empty.
func ReadDocs(ctx context.Context, dir string) (_ []Doc, err error) {
	if dir == "" {
		if dir, err = FindStandardLibrary(ctx); err != nil {
			return nil, err
		}
	}
	var paths []string
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(skippedDirectories, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && isSource(path):
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	byFile := make([][]Doc, len(paths))
	err = parallel.For(ctx, 0, len(paths), func(_ *parallel.None, i int) error {
		// A file that does not parse gives what came before the error.
		file, _ := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, paths[i]), nil, parser.ParseComments|parser.SkipObjectResolution)
		if file != nil {
			byFile[i] = extractDocs(file, filepath.Dir(paths[i]))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	docs := slices.Concat(byFile...)
	if len(docs) == 0 {
		return nil, errors.New("no Go doc comments under " + dir)
	}
	return docs, nil
}

func extractDocs(file *ast.File, pkg string) (docs []Doc) {
	const minWords = 5
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			paragraph, _, _ := strings.Cut(fn.Doc.Text(), "\n\n")
			if len(splitTerms(paragraph)) >= minWords {
				docs = append(docs, Doc{pkg, strings.Join(strings.Fields(paragraph), " ")})
			}
		}
	}
	return docs
}
