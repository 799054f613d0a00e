package vecfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// writeDirectory writes files, named by their paths, into a new directory.
func writeDirectory(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestShardsAreOneSetInOrder(t *testing.T) {
	root := writeDirectory(t, map[string]string{
		"part-2.csv": "id,v\n7,[2]\n", "part-10.csv": "id,v\nb,[10]\n", "part-1.csv": "id,v\n5,[1]\n",
		"part-3.csv": "id,v\n", "part-4.csv": "", "year=2/part-0.csv": "id,v\nc,[20]\n",
		"_SUCCESS": "", "README.md": "notes", ".part-1.csv": "junk", "_temporary/part-9.csv": "junk",
	})
	expect(t, readVectors, root, "", [][]float32{{1}, {2}, {10}, {20}})
	expect(t, readIDs, root, "", IDs{Names: []string{"5", "7", "b", "c"}})
	expect(t, readVectors, filepath.Join(root, "part-*"), "", [][]float32{{1}, {2}, {10}})

	inGivenOrder := func(_, _ string) ([]IDs, error) {
		return Files{Paths: []string{getFixturePath("ragged.jsonl"), getFixturePath("padded_ids.npy")}}.Candidates()
	}
	expect(t, inGivenOrder, "", "", []IDs{
		{Numbers: []int64{4, 2}}, {}, {Numbers: []int64{5}}, {Numbers: []int64{4, 2, 9}}, {Numbers: []int64{5, -1, -1}},
	})
}

func TestAmbiguousDirectoriesAreRejected(t *testing.T) {
	mixed := writeDirectory(t, map[string]string{"a.csv": "1.5\n", "b.txt": "notes\n"})
	pattern := filepath.Join(mixed, "*.csv")
	expectError(t, readVectors, mixed, "", pattern)
	expect(t, readVectors, pattern, "", [][]float32{{1.5}})

	expectError(t, readVectors, t.TempDir(), "", "empty")
	uneven := writeDirectory(t, map[string]string{"a.jsonl": "[1]", "b.jsonl": "[1,2]"})
	expectError(t, readVectors, uneven, "", "b.jsonl: line 1: the vector has 2 values, but the first has 1")
}

func TestPostgreSQLExports(t *testing.T) {
	expected := [][]float32{{0.5, 1}, {2, 3}, {4, 5}, {6, 7}}
	ids := IDs{Numbers: []int64{3, 10, 17, 24}}
	text := writeFile(t, "copy.tsv", "3\t\"Opens a quote\t[0.5,1]\n10\ta 5\"\t[2,3]\n17\tHe said \"hi\",\\n twice\t[4,5]\n24\t\\N\t[6,7]\n")
	csv := writeFile(t, "copy.csv", "3,\"a, b\",\"[0.5,1]\"\n10,c,\"[2,3]\"\n17,,\"[4,5]\"\n24,d,\"[6,7]\"\n")
	for _, path := range []string{text, csv} {
		expect(t, readVectors, path, "", expected)
		expectError(t, readIDs, path, "", `one of ["column 1" "column 2" "column 3"]`)
		expect(t, readIDs, path, "column 1", ids)
		expect(t, readIDs, path, "1", ids)
	}
	expectError(t, readIDs, text, "2", "line 3: id")
}

func TestBatchAPIOutput(t *testing.T) {
	line := func(n int, data string) string {
		const form = `{"id":"req_%d","custom_id":"doc-%[1]d","response":{"request_id":"r","body":{"data":[%s]}},"error":null}`
		return fmt.Sprintf(form, n, data) + "\n"
	}
	first := line(0, `{"index":0,"embedding":[0.5,1]}`)
	path := writeFile(t, "batch.jsonl", first+line(1, `{"index":0,"embedding":[2,3]}`))
	for _, column := range []string{"", "response.body.data.0.embedding"} {
		expect(t, readVectors, path, column, [][]float32{{0.5, 1}, {2, 3}})
	}
	expect(t, readIDs, path, "", IDs{Names: []string{"doc-0", "doc-1"}})
	expect(t, readIDs, path, "id", IDs{Names: []string{"req_0", "req_1"}})
	expectError(t, readVectors, path, "embedding", `"response.body.data.0.embedding"`)

	twoInputs := writeFile(t, "batch.jsonl", first+line(1, `{"embedding":[2,3]},{"embedding":[4,5]}`))
	expectError(t, readVectors, twoInputs, "", "line 2: the object has both")
}

func TestParquetColumns(t *testing.T) {
	expect(t, readIDs, getFixturePath("vectors.uuid.parquet"), "", IDs{Names: []string{
		"00000000-0000-0000-0000-000000000384", "00000000-0000-0000-0000-000000000007", "00000000-0000-0000-0000-010000000000",
	}})
	expect(t, readIDs, getFixturePath("vectors.v2-pages.parquet"), "", fixtureIDs)
	expect(t, readIDs, getFixturePath("vectors.nested.parquet"), "", fixtureIDs)
	expect(t, readVectors, getFixturePath("vectors.nested.parquet"), "doc.values", fixtureVectors)

	expectError(t, readVectors, getFixturePath("wide.parquet"), "", `give --column 'e*'`)
	expect(t, readVectors, getFixturePath("wide.parquet"), "e*", fixtureVectors)
}

func TestAFileOnOneLineIsRejectedAtTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("the test scans several lines of 16 MiB")
	}
	for _, c := range []struct{ name, start string }{
		{"x.csv", "0.5,0.5,"}, {"x.tsv", "0.5\t0.5\t"}, {"x.jsonl", "[0.5,"}, {"stray-quote.csv", "a,b\n1.5,2\n\"2.5,3\n"},
	} {
		path := writeFile(t, c.name, c.start)
		if err := os.Truncate(path, 1<<30); err != nil { // The rest is a hole, which takes no disk.
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expectError(t, readVectors, path, "", "longer than the limit of 16 MiB")
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32*MaxLine {
			t.Errorf("%s: rejecting it allocated %d MiB", c.name, allocated>>20)
		}
	}
	expectError(t, readVectors, writeFile(t, "x.csv", strings.Repeat("1,", 200_000)), "", "limit of 131072 cells")
	expectError(t, readVectors, writeFile(t, "x.jsonl", strings.Repeat("[", 1<<20)), "", "depth")
}

func TestTextsAreKeptAsWritten(t *testing.T) {
	texts := func(path, column string) ([]string, error) { return newFiles(path, column).Texts() }
	expect(t, texts, writeFile(t, "x.csv", "id;Group\n1;7.0\n2;\n3;\"a;b\"\n"), "group", []string{"7.0", "", "a;b"})
	expect(t, texts, writeFile(t, "x.jsonl", `{"p":1.5}`+"\n"+`{"p":null}`), "p", []string{"1.5", ""})
}
