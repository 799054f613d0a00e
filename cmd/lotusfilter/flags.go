package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// mustRegister panics on an error in this program's own flag declarations.
func mustRegister(err error) {
	if err != nil {
		panic(err)
	}
}

// checkRange returns a usage error unless a flag's value is from minValue to maxValue.
func checkRange[T cmp.Ordered](flag string, value, minValue, maxValue T) error {
	if value >= minValue && value <= maxValue {
		return nil
	}
	return newUsageError("--%s is %v, expected %v to %v", flag, value, minValue, maxValue)
}

type metricFlag struct{ table.Metric }

func (*metricFlag) Type() string { return "l2|cosine|ip" }

func (f *metricFlag) Set(name string) (err error) {
	f.Metric, err = api.ParseMetric(name)
	return err
}

// requireArgsEndingInShards accepts count arguments, of which the last may be several files.
//
// The shell expands --queries q-*.npy into one value for the flag and further
// arguments, which must not be read as shards.
func requireArgsEndingInShards(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) <= count {
			return cobra.ExactArgs(count)(cmd, args)
		}
		for i := 2; i < len(os.Args); i++ {
			name, isFlag := strings.CutPrefix(os.Args[i-2], "--")
			flag := cmd.Flags().Lookup(name)
			takesFiles := isFlag && flag != nil && flag.Value.Type() == "stringArray"
			if takesFiles && slices.Contains(args, os.Args[i]) {
				return fmt.Errorf("%s may be meant for --%s: put a pattern in quotes or repeat the flag, and give other files before the flags",
					os.Args[i], name)
			}
		}
		return nil
	}
}

// withVectors calls process with the vectors of files, and adds their name to its error.
func withVectors[T any](files vecfile.Files, process func(vectors [][]float32) (T, error)) (result T, err error) {
	vectors, err := withFlags(files, "column").Vectors()
	if err != nil {
		return result, err
	}
	defer vectors.Close()
	result, err = process(vectors.Rows)
	return result, wrapError(files.String(), err)
}

// hints holds the flags that resolve an ambiguous first or last line.
var hints = vecfile.Hints{}

func registerHints(root *cobra.Command) {
	for flag, usage := range map[string]string{"header": "first line is a header", "no-header": "first line is data", "footer": "last line is a summary", "no-footer": "last line is data"} {
		hints[flag] = root.PersistentFlags().StringArray(flag, nil, "text `file` whose "+usage)
	}
}

// withFlags returns files with the hints, and with the name of the flag that sets their column.
func withFlags(files vecfile.Files, columnFlag string) vecfile.Files {
	files.Hints, files.ColumnFlag = hints, columnFlag
	return files
}

// readOptionalIDs returns no ids if no file was given. They belong to the rows of paired.
func readOptionalIDs(files vecfile.Files, columnFlag string, paired vecfile.Files) (vecfile.IDs, error) {
	if err := vecfile.CheckOrder(files, paired); err != nil || files.Paths == nil {
		return vecfile.IDs{}, err
	}
	return withFlags(files, columnFlag).IDs()
}

// checkIDCount rejects ids that are not one for each vector, unless there are none.
func checkIDCount(files vecfile.Files, idCount, vectorCount int) error {
	switch {
	case files.Paths == nil || idCount == vectorCount:
		return nil
	case files.HasColumns() && (idCount == vectorCount-1 || idCount == vectorCount+1):
		flag, kind := "no-header", "an id"
		if idCount > vectorCount {
			flag, kind = "header", "a header"
		}
		return fmt.Errorf("%v has %d ids for %d vectors: if its first line is %s, give --%s '%s'", files, idCount, vectorCount, kind, flag, files.Paths[0])
	}
	return fmt.Errorf("%v has %d ids for %d vectors", files, idCount, vectorCount)
}

// wrapError prefixes a non-nil error with the input that caused it.
func wrapError(input string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", input, err)
}
