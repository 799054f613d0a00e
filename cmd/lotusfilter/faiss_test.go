//go:build cgo && !nofaiss

package main

import (
	"errors"
	"slices"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

func init() {
	writeFlatIndex = func(ts *testscript.TestScript, _ bool, args []string) {
		vectors := expect.Must(vecfile.Open(ts.MkAbs(args[0]), "")).Rows
		metric := map[string]int{"l2": gofaiss.MetricL2, "ip": gofaiss.MetricInnerProduct}[args[2]]
		index := expect.Must(gofaiss.NewIndexFlat(len(vectors[0]), metric))
		defer index.Delete()
		ts.Check(errors.Join(index.Add(slices.Concat(vectors...)), gofaiss.WriteIndex(index, ts.MkAbs(args[1]))))
	}
}
