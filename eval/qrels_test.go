package eval_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func readQrels(text string) (eval.Labels, error) { return eval.ReadQrels(strings.NewReader(text)) }

func TestQrelsWithSubtopics(t *testing.T) {
	expected := eval.Labels{
		"q1": {{Document: "a,b", Need: "1", Grade: 2}, {Document: "c", Need: "2", Grade: -2}},
		"7":  {{Document: "é", Need: "1", Grade: 1}},
	}
	const trec = "q1 1 a,b 2\nq1 2 c -2\n7 1 é 1\n"
	for name, text := range map[string]string{
		"TREC":           trec,
		"tabs":           strings.ReplaceAll(trec, " ", "\t"),
		"aligned":        strings.ReplaceAll(trec, " ", "   "),
		"Windows":        "\ufeff" + strings.ReplaceAll(trec, "\n", "\r\n"),
		"UTF-16":         expect.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(trec)),
		"repeated lines": "# a comment\n\n" + trec + trec,
		"BEIR":           "query-id\tcorpus-id\tscore\tsubtopic\nq1\ta,b\t2\t1\nq1\tc\t-2\t2\n7\té\t1\t1",
		"a data frame":   ",query_id,subtopic,doc_id,relevance\n0,q1,1,\"a,b\",2.0\n1,q1,2,c,-2.0\n2,7,1,é,1.0\n,,,,\n",
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, expect.Must(readQrels(text)), expected) })
	}
}

func TestQrelsWithoutSubtopics(t *testing.T) {
	expected := eval.Labels{"q": {{Document: "my page", Grade: 1}}}
	expect.Equal(t, expect.Must(readQrels("query-id\tcorpus-id\tscore\nq\tmy page\t1\n")), expected)
	expect.Equal(t, expect.Must(readQrels("q\tmy page\t1\n")), expected)
	expect.Equal(t, expect.Must(readQrels("Score;Query-ID;Corpus-ID\n1;q;my page\n")), expected)
}

func TestBadQrels(t *testing.T) {
	for text, cause := range map[string]string{
		"":                             "no labels",
		"query-id\tcorpus-id\tscore\n": "no labels",
		"q 0 d 1\nq 0 d\n":             "line 2: \"q 0 d\" has 3 fields, expected 4",
		"q Q0 d 1 12.5 run\n":          "has 6 fields",
		"q 0 d yes\n":                  `the grade is "yes"`,
		"q 0 d 0.5\n":                  "an integer",
		"q 0 d NaN\n":                  "an integer",
		"q 0 d 1\nq 0 d 2\n":           "grade 2 here and 1 earlier",
		"q 4.5 d 1\n":                  "round of judging",
		"q\t\t1\n":                     "is empty",
		"q 0 d 1\rq 0 e 1\r":           "CR alone",
		strings.Repeat("x", 2<<20):     "longer than the limit",
	} {
		_, err := readQrels(text)
		expect.ErrorContains(t, err, cause)
	}
}
