package search

import (
	"context"

	"github.com/lotusfilter/lotusfilter/internal/diversify"
)

// BindContext makes the caller's functions in o return at once after ctx has ended, so
// that no loop over them outlasts it. The results are then meaningless, so the caller
// must check ctx afterwards.
func BindContext(ctx context.Context, o *diversify.Options) {
	if ctx.Done() == nil {
		return
	}
	o.Allow, o.AllowName = bindPredicate(ctx, o.Allow), bindPredicate(ctx, o.AllowName)
	o.Prefer, o.Group = bindAttribute(ctx, o.Prefer), bindAttribute(ctx, o.Group)
}

func bindPredicate[Key any](ctx context.Context, allow func(Key) bool) func(Key) bool {
	if allow == nil {
		return nil
	}
	return func(key Key) bool { return ctx.Err() == nil && allow(key) }
}

func bindAttribute[Value any](ctx context.Context, get func(int64, string) Value) func(int64, string) Value {
	if get == nil {
		return nil
	}
	return func(id int64, name string) (value Value) {
		if ctx.Err() == nil {
			value = get(id, name)
		}
		return value
	}
}
