package main

import (
	"errors"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/table"
)

// A scoreConversion takes the scores that filter is given to the metric that it works in.
type scoreConversion struct{ from, to table.Metric }

// apply converts scores in place, except where isPadding reports that there is no candidate.
func (c scoreConversion) apply(scores []float32, isPadding func(index int) bool) error {
	// 1−cos lies between 0 and 2, but a compressed index only estimates it.
	const minCosineDistance, maxCosineDistance = -0.3, 2.3
	factor, offset := space.GetScoreConversion(c.from, c.to, 1)
	for i, score := range scores {
		if isPadding(i) {
			continue
		}
		scores[i] = float32(factor*score) + offset
		if c.to == table.Cosine && (scores[i] < minCosineDistance || scores[i] > maxCosineDistance) {
			return c.suggestFlag(fmt.Errorf("the score %v is out of range for a query and a vector of length 1", score))
		}
	}
	return nil
}

// explain adds the flag to use to an error about scores that run the wrong way.
func (c scoreConversion) explain(err error) error {
	if errors.Is(err, diversify.ErrReversed) {
		return c.suggestFlag(diversify.ErrReversed)
	}
	return err
}

func (c scoreConversion) suggestFlag(err error) error {
	return fmt.Errorf("%w, if the scores are %v; say what they are with --scores: l2 for squared distances, cosine for 1−cos, ip for inner products and cosine similarities", err, c.from)
}
