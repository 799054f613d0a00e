//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/table"
)

// Save writes the index and its table to one file, as [Index.Save] does. Changes
// wait meanwhile, since FAISS has only one version of the index.
func (w *Wrapped) Save(path string) error {
	return cutoff.SaveFile(path, func(destination cutoff.Destination) error {
		writer, err := w.guard.Write(context.Background())
		if err != nil {
			return err
		}
		defer writer.Done()
		x := writer.Value()
		return x.table.SaveTo(destination, func(file *format.Writer) { file.StreamFrom(format.FAISSIndex, x.index) })
	})
}

// OpenWrapped loads what [Wrapped.Save] wrote, with the checks of [Open].
// Delete frees both the index and its table.
func OpenWrapped(path string, options ...WrapOption) (*Wrapped, error) {
	x, err := openWrapper(path)
	if err != nil {
		return nil, err
	}
	return newWrapped(x, options), nil
}

// Reload is like [Index.Reload], for a file that [Wrapped.Save] wrote. It frees
// the old index as Delete would.
func (w *Wrapped) Reload(path string) error {
	writer, err := w.guard.Write(context.Background())
	if err != nil {
		return err
	}
	defer writer.Done()
	next, err := openWrapper(path)
	if err != nil {
		return err
	}
	err = next.table.CheckReplaces(writer.Value().table)
	if err == nil && next.index.Traits().InnerProduct != w.innerProduct {
		err = fmt.Errorf("%w: its FAISS index has another metric than the one in use", table.ErrMismatch)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), next.close())
	}
	w.options.applyTo(next.index)
	w.goFAISSIndex = next.index.Raw()
	writer.Swap(next)
	return nil
}

func openWrapper(path string) (*wrapper, error) {
	x := newWrapper(nil)
	view, err := cutoff.Open(path, false, func(view *cutoff.View, r *format.Reader) error {
		if err := checkIndexKind(r, format.FAISSIndex); err != nil {
			return err
		}
		return r.Stream(format.FAISSIndex, func(section io.Reader, length int64) (err error) {
			x.index, err = faiss.Read(section, length)
			if errors.Is(err, faiss.ErrOutOfMemory) {
				return err
			}
			if err == nil {
				err = checkDim(view, x.index)
			}
			return format.WrapCorrupt(err)
		})
	})
	if err != nil {
		if x.index != nil {
			err = errors.Join(err, x.index.Close())
		}
		return nil, err
	}
	x.table = cutoff.New(view)
	x.releaseTable = x.table.Close
	return x, nil
}
