package mmap

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenGivesTheContents(t *testing.T) {
	for _, expected := range []string{"", "lotus", strings.Repeat("page", 5000)} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(expected), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if string(f.Data) != expected {
			t.Errorf("a file of %d bytes gave %d other bytes", len(expected), len(f.Data))
		}
		for range 2 {
			if err := f.Close(); err != nil || f.Data != nil {
				t.Errorf("Close = %v, leaving %d bytes", err, len(f.Data))
			}
		}
	}
}

func TestOpenRejectsWhatIsNotAFile(t *testing.T) {
	directory := t.TempDir()
	if _, err := Open(filepath.Join(directory, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	for path, expected := range map[string]string{directory: "is a directory", os.DevNull: "pipe or a device"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Open(%s) = %v, expected %q", path, err, expected)
		}
	}
}
