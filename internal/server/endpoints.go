package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/api"
)

// checkModel reads the optional name of the model that a request's vectors are from.
func (s *server) checkModel(value gjson.Result) error {
	var given string
	if err := readString(&given)(value); err != nil {
		return err
	}
	if recorded := s.collection.Info().Model; recorded != "" && given != recorded {
		return fmt.Errorf("the collection has vectors of the model %q", recorded)
	}
	return nil
}

func (s *server) applyBatch(ctx context.Context, body gjson.Result) (any, error) {
	var batch collection.Batch
	err := api.Decode(body, nil, api.Fields{
		"upsert": readList(&batch.Upsert, readDocument), "delete": readList(&batch.Delete, readID),
		"delete_where": readFilter(&batch.DeleteWhere), "model": s.checkModel,
	})
	if err != nil {
		return nil, requestError{err}
	}
	deletedCount, err := s.collection.Apply(ctx, batch)
	return map[string]int{"upserted": len(batch.Upsert), "deleted": deletedCount}, err
}

func readDocument(d *collection.Document) func(gjson.Result) error {
	readAttributes := func(object gjson.Result) error {
		if !object.IsObject() {
			return fmt.Errorf("expected an object, not %.40s", object.Raw)
		}
		d.Attributes = map[string]any{}
		for name, value := range object.ForEach {
			if d.Attributes[name.Str] != nil {
				return fmt.Errorf("%.60q is given twice", name.Str)
			}
			d.Attributes[name.Str] = json.RawMessage(value.Raw)
		}
		return nil
	}
	return func(object gjson.Result) error {
		if !object.IsObject() {
			return fmt.Errorf("expected a document as an object, not %.40s", object.Raw)
		}
		return api.Decode(object, nil, api.Fields{"id": readID(&d.ID), "vector": readVector(&d.Vector), "attributes": readAttributes})
	}
}

// A report is the part of a reply that the stream also has.
type report struct {
	MinPairwiseDistance float32 `json:"gap"`
	Exhausted           bool    `json:"dry,omitempty"`
}

func checkCounts(k, shownCount int) error {
	switch {
	case k < 1 || k > MaxK:
		return fmt.Errorf(`"k" is %d, expected 1 to %d`, k, MaxK)
	case shownCount > MaxShownCount:
		return fmt.Errorf(`"shown" has %d ids, more than the limit of %d`, shownCount, MaxShownCount)
	}
	return nil
}

func (s *server) search(ctx context.Context, body gjson.Result) (any, error) {
	var q collection.Query
	var options lotusfilter.Query
	var allowed []string
	err := api.Decode(body, &options, api.Fields{
		"vector": readVector(&q.Vector), "embedding": readVector(&q.Vector), "like": readID(&q.Like),
		"where": readFilter(&q.Where), "allow": readList(&allowed, readID), "shown": readList(&q.Shown, readID),
		"group_by": readString(&q.GroupBy), "prefer_by": readString(&q.PreferBy), "model": s.checkModel,
	})
	if err := cmp.Or(err, checkCounts(options.K, len(q.Shown))); err != nil {
		return nil, requestError{err}
	}
	if allowed != nil {
		restriction := collection.Filter{"$id": collection.Filter{"$in": allowed}}
		if q.Where != nil {
			restriction["$and"] = []any{q.Where}
		}
		q.Where = restriction
	}
	q.K, q.Rule, q.Fill, q.Hidden, q.PerGroup, q.MaxDistance = options.K, options.Rule, options.Fill, options.Hidden, options.PerGroup, options.MaxDistance
	hits, outcome, err := s.collection.Search(ctx, q)
	return struct {
		Hits []collection.Hit `json:"hits"`
		report
	}{hits, report{outcome.Gap, outcome.Dry}}, err
}
