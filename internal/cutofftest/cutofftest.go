// Package cutofftest lets tests look inside a table.
package cutofftest

import (
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/table"
)

// View returns the contents of a table, which are valid until it changes.
func View(t *table.Table) (view *cutoff.View) {
	err := (*cutoff.Table)(t).Read(func(v *cutoff.View) error {
		view = v
		return nil
	})
	if err != nil {
		panic(err)
	}
	return view
}
