package vecfile

import "testing"

type textCase struct{ name, file, column, text string }

func TestTextAsPeopleSaveIt(t *testing.T) {
	expected := [][]float32{{0.5, -1.25}, {3, 0.1}}
	for _, c := range []textCase{
		{"plain", "x.csv", "", "0.5,-1.25\n3,0.1"},
		{"BOM, CRLF, blank lines", "x.csv", "", "\ufeffx,y\r\n\r\n0.5,-1.25\r\n,\r\n3,0.1\r\n\r\n"},
		{"UTF-16", "x.txt", "", encodeUTF16LE("0.5\t-1.25\r\n3\t0.1\r\n")},
		{"semicolons", "x.csv", "", "sep=;\n0.5; -1.25;\n3; 1e-1;\n"},
		{"aligned spaces", "x.txt", "", "  0.5  -1.25 \n  3     0.1\n"},
		{"words first", "x.txt", "", "the 0.5 -1.25\nof 3 0.1\n"},
		{"pandas index", "x.csv", "", ",0,1\n0,0.5,-1.25\n1,3,0.1\n"},
		{"id and text columns", "x.csv", "", "doc_id,e0,e1,title\n7,0.5,-1.25,\"a, b\"\n9,3,0.1,c\n"},
		{"title", "x.csv", "", "My vectors\n\nid,x,y\n7,0.5,-1.25\n9,3,0.1\n"},
		{"text that is a number, or empty", "x.csv", "", "title,e0,e1,note\na,0.5,-1.25,b\n1984,3,0.1,\n"},
		{"tabs, with a cell of two lines", "x.tsv", "", "text\tv\n\"a\nb\"\t[0.5,-1.25]\nc\t[3,0.1]\n"},
		{"tabs, all quoted", "x.tsv", "", "\"0.5\"\t\"-1.25\"\n\"3\"\t\"0.1\"\n"},
		{"a nested list beside the vector", "x.jsonl", "", `{"values":[0.5,-1.25],"meta":{"tags":["a"]}}` + "\n" + `{"values":[3,0.1]}`},
		{"columns sorted as text", "x.csv", "", "e10,e2\n-1.25,0.5\n0.1,3\n"},
		{"the same, by a pattern", "x.csv", "e*", "e10,e2\n-1.25,0.5\n0.1,3\n"},
		{"pattern", "x.csv", "e*", "year,e0,e1\n1999,0.5,-1.25\n2001,3,0.1\n"},
		{"pgvector CSV", "x.csv", "", "1,\"[0.5,-1.25]\"\n2,\"[3,0.1]\"\n"},
		{"pgvector COPY", "x.tsv", "", "1\t[0.5,-1.25]\n2\t[3,0.1]\n"},
		{"PostgreSQL array", "x.csv", "V", "u,v\n{1},\"{0.5,-1.25}\"\n{2},\"{3,0.1}\"\n"},
		{"wrapped NumPy", "x.csv", "", "emb\n\"[ 0.5\n -1.25]\"\n\"[3.  0.1]\"\n"},
		{"bare lists", "x.txt", "", "[0.5, -1.25]\n[3, 0.1]\n"},
		{"arrays", "x.jsonl", "", "\ufeff[0.5, -1.25]\r\n\r\n[3,0.1]"},
		{"list in a string", "x.jsonl", "", `{"vector":"[0.5,-1.25]"}` + "\n" + `{"vector":"[3,0.1]"}`},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, readVectors, writeFile(t, c.file, c.text), c.column, expected) })
	}
}

func TestNumPysPrintedListsAreNotWordVectors(t *testing.T) {
	expected := [][]float32{{0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5}}
	for _, text := range []string{"[0.5 1.5 2.5 3.5 4.5 5.5 6.5]\n", "id,v\na,\"[0.5 1.5\n 2.5 3.5 4.5\n 5.5 6.5]\"\n"} {
		expect(t, readVectors, writeFile(t, "x.csv", text), "", expected)
	}
}

func encodeUTF16LE(ascii string) string {
	data := []byte{0xff, 0xfe}
	for _, c := range []byte(ascii) {
		data = append(data, c, 0)
	}
	return string(data)
}

func TestAmbiguousTextIsRejected(t *testing.T) {
	for _, c := range []textCase{ // Each is named by the cause to report.
		{"decimals with a point", "x.csv", "", "0,5;1,5\n2,5;3,5\n"},
		{"decimals with a point", "x.csv", "", "v\n\"[0,5, 1,5]\"\n"},
		{"line 2: it has 4 values", "x.csv", "", "x,y\n0,5,1,5\n"},
		{"column 1 looks like ids", "x.csv", "", "17,0.5,1.5\n4,2.5,3.5\n"},
		{"column 3 looks like ids", "x.csv", "", "x,y,pk\n9,9,1\n9,4,2\n2,4,3\n"},
		{`column "year" may not be part`, "x.csv", "", "year,e0,e1\n1999,0.5,1.5\n"},
		{"CR alone", "x.csv", "", "0.5,1.5\r2.5,3.5\r"},
		{"may be data or a header", "x.csv", "", "0,1\n0.5,1.5\n"},
		{"line 3: column 2: a value is missing", "x.csv", "", "0.5,1.5\n\n2.5\n"},
		{"line 1: column 2: a value is missing", "x.tsv", "", "0.5\t\t1.5\n"},
		{`"NA" is not a number`, "x.csv", "", "NA,0.5\nNA,1.5\n"},
		{"text in the first row", "x.csv", "", "oops,0.5\n1.5,2.5\n"},
		{"line 2: column 1: NaN is not a finite", "x.csv", "", "0.5\nnan\n"},
		{"not a finite", "x.jsonl", "", "[1e39]"},
		{"cut this list short", "x.csv", "", "v\n[0.1 ... 0.9]\n"},
		{"has no rows", "x.csv", "", "x,y\n"},
		{`no column is named "v"`, "x.csv", "v", "0.5,1.5\n"},
		{"line 2: each line must be one whole JSON", "x.jsonl", "", "[1]\n[2,\n"},
		{"one flat row", "x.jsonl", "", "[[1],[2]]"},
		{"a value is missing", "x.jsonl", "", "[1,null]"},
		{`line 2: the object has no "v"`, "x.jsonl", "", `{"v":[1]}` + "\n" + `{"w":[1]}`},
	} {
		t.Run(c.name, func(t *testing.T) { expectError(t, readVectors, writeFile(t, c.file, c.text), c.column, c.name) })
	}
	expect(t, readVectors, writeFile(t, "x.csv", "17,0.5\n4,2.5\n"), "*", [][]float32{{17, 0.5}, {4, 2.5}})
}

func TestIDsInText(t *testing.T) {
	numbers := IDs{Numbers: []int64{9007199254740993, 7}}
	expect(t, readIDs, writeFile(t, "x.txt", "9007199254740993\r\n\r\n7.0\r\n"), "", numbers)
	expect(t, readIDs, writeFile(t, "x.csv", "text;ID\na;9007199254740993\nb;7\n"), "", numbers)
	expect(t, readIDs, writeFile(t, "x.jsonl", `{"_id":9007199254740993}`+"\n"+`{"_id":7.0}`), "", numbers)
	expect(t, readIDs, writeFile(t, "x.jsonl", `{"_id":9007199254740993}`+"\n"+`{"_id":"7"}`), "", IDs{Names: []string{"9007199254740993", "7"}})
	expect(t, readIDs, writeFile(t, "x.txt", "7\n1.0\n007\nSmith, J\n8\n"), "", IDs{Names: []string{"7", "1.0", "007", "Smith, J", "8"}})

	expectError(t, readIDs, writeFile(t, "x.csv", "id\n1.23457E+11\n"), "", "has been rounded")
	expectError(t, readIDs, writeFile(t, "x.csv", "id\ncaf\xe9\n"), "", "UTF-8")
	expectError(t, readIDs, writeFile(t, "x.csv", "id,text\n1,a\n,b\n"), "", "line 3: a value is missing")
	expectError(t, readIDs, writeFile(t, "x.csv", "text,v\na,[1]\n"), "", "cannot tell which column")
}

func TestResultsInText(t *testing.T) {
	one := []IDs{{Numbers: []int64{0, 1, 2}}}
	for _, text := range []string{"0,1,2\n", "0 1 2", "0\n1\n2\n", "id\n0\n1\n2\n", "[0, 1, 2]\n"} {
		expect(t, readCandidates, writeFile(t, "x.txt", text), "", one)
	}
	expect(t, readCandidates, writeFile(t, "x.csv", "5\n4,2\n"), "", []IDs{{Numbers: []int64{5}}, {Numbers: []int64{4, 2}}})
	expect(t, readCandidates, writeFile(t, "x.csv", "query,ids\nq,\"['a, b', '7']\"\nr,[8]\n"), "",
		[]IDs{{Names: []string{"a, b", "7"}}, {Names: []string{"8"}}})
	expect(t, readDistances, writeFile(t, "x.txt", "0.5\n1\n"), "", [][]float32{{0.5, 1}})
	expectError(t, readDistances, writeFile(t, "x.jsonl", `{"ids":[1,2]}`), "", "cannot tell which column")
}
