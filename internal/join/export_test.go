package join

import "context"

// UsesProjection reports whether a join of the lists would compare projections.
func UsesProjection(l *Lists) bool {
	return l.useProjection(context.Background()) == nil && l.codes != l.space.Codes
}
