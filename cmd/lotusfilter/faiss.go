//go:build cgo && !nofaiss

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/table"
)

func getFAISSVersion() string { return faiss.Version() }

func buildTableFromFAISS(ctx context.Context, path string, config lotusfilter.Config) (artifact, error) {
	index, err := faiss.ReadFile(path)
	if err != nil {
		return nil, err
	}
	defer index.Close()
	t, err := buildTableOf(ctx, index, config)
	return t, wrapError(path, err)
}

func buildTableOf(ctx context.Context, index *faiss.Index, config lotusfilter.Config) (*table.Table, error) {
	t, err := lotusfilter.BuildTable(ctx, index.Raw(), config)
	switch {
	case errors.Is(err, lotusfilter.ErrUnpairedNames):
		err = fmt.Errorf("%w; name their column in the --ids file, with the --label-column of the command table", err)
	case errors.Is(err, faiss.ErrNoVectors):
		err = fmt.Errorf("%w; run the command table on the original vectors, and give its output with --table", err)
	}
	return t, err
}

func (f *indexFlags) openFAISS(ctx context.Context, path string, config lotusfilter.Config) (index, error) {
	plain, err := faiss.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var t *table.Table
	if f.tablePath != "" {
		t, err = table.Open(f.tablePath)
	} else {
		t, err = buildTableOf(ctx, plain, config)
	}
	if err != nil {
		return nil, wrapError(path, err)
	}
	wrapped, err := f.adapt(lotusfilter.Wrap(plain.Raw(), t, f.getWrapOptions()...))
	return wrapped, wrapError(path, err)
}

func (f *indexFlags) openWrapped(path string) (index, error) {
	return f.adapt(lotusfilter.OpenWrapped(path, f.getWrapOptions()...))
}

func (f *indexFlags) getWrapOptions() []lotusfilter.WrapOption {
	if f.withoutCodes {
		return []lotusfilter.WrapOption{lotusfilter.WithoutCodes()}
	}
	return nil
}

func (f *indexFlags) adapt(w *lotusfilter.Wrapped, err error) (index, error) {
	if err != nil {
		return nil, err
	}
	return wrappedIndex{w.With(lotusfilter.Query{EfSearch: f.efSearch, NProbe: f.nprobe})}, nil
}

// A wrappedIndex gives a wrapper the method names of a ready-made index.
type wrappedIndex struct{ *lotusfilter.Wrapped }

func (w wrappedIndex) Search(ctx context.Context, query []float32, q lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report, error) {
	return w.Find(ctx, query, q)
}

func (w wrappedIndex) Close() error {
	w.Delete()
	return nil
}
