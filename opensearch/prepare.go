package opensearch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Prepare is [Open] for an index that is to carry sketches. If the index has no
// field for them, Prepare adds one. It first passes the new part of the mapping to
// approve, whose error stops it. A nil approve accepts the change.
//
// Any number of programs may call it at once, and all get the same settings.
func Prepare(ctx context.Context, client Client, c Config, approve func(change string) error) (*Store, error) {
	s, err := Open(ctx, client, c)
	if err != nil || s.layout.Load().scheme.Saved {
		return s, err
	}
	settings, err := s.layout.Load().scheme.MarshalSettings()
	if err != nil {
		return nil, err
	}
	// The settings are stored in null_value because OpenSearch rejects changes to it,
	// so the first program to write them wins. With _meta the last one would.
	change, err := json.Marshal(object{"properties": object{
		s.config.Sketch: object{"type": "keyword", "index": false, "null_value": settings},
	}})
	if err != nil {
		return nil, err
	}
	if approve != nil {
		if err := approve(string(change)); err != nil {
			return nil, err
		}
	}

	changeErr := s.sendRequest(ctx, http.MethodPut, "_mapping", change, nil)
	// changeErr does not matter if another program made the change first.
	// That program's mapping may not have propagated to the responding node yet.
	err = retry(ctx, func() (err error) {
		s, err = Open(ctx, client, c)
		if err == nil && !s.layout.Load().scheme.Saved {
			return errMappingNotVisible
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("adding the field for sketches: %w", cmp.Or(changeErr, err))
	}
	return s, nil
}

var errMappingNotVisible = transientError{errors.New("the new field is not in the mapping yet")}
