package diversify

import (
	"errors"
	"fmt"
	"math"

	"github.com/lotusfilter/lotusfilter/internal/space"
)

// An order says how the distances run along the candidates.
type order int

const (
	ascending  order = iota // as a search returns them; ties count
	descending              // as similarities do
	unordered               // as after a reranker, or where there are none
)

// A reranker may reverse a few candidates, but hardly ever a list with this many steps.
const minSimilaritySteps = 3

// detectOrder classifies the distances. It rejects any that are not finite, and similarities.
func (s *Selector) detectOrder() (order, error) {
	if s.Distances == nil {
		return unordered, nil
	}
	// A store that rounds, or rescores, can swap candidates that nearly tie.
	const tolerance = 1e-5
	sign := space.AsDistance(s.Table.Metric, 1)
	if isSortedAndFinite(s.Distances, sign) {
		return ascending, nil
	}
	var rises, started bool
	var fallCount int
	var previous float32
	for index, distance := range s.Distances {
		if s.IDs[index] == PaddingID {
			continue
		}
		if distance-distance != 0 {
			return unordered, fmt.Errorf("the distance of id %d is %v", s.IDs[index], distance)
		}
		distance *= sign
		if started && distance > previous {
			rises = true
		}
		if started && distance < previous && previous-distance > tolerance*max(distance, -distance) {
			fallCount++
		}
		previous, started = distance, true
	}
	switch {
	case fallCount == 0:
		return ascending, nil
	case !rises && fallCount >= minSimilaritySteps:
		return descending, s.newReversedError()
	case !rises:
		return descending, nil
	default:
		return unordered, nil
	}
}

// isSortedAndFinite is the common case of detectOrder, at one comparison a candidate.
func isSortedAndFinite(distances []float32, sign float32) bool {
	previous := float32(-math.MaxFloat32)
	for _, distance := range distances {
		if !(sign*distance >= previous) {
			return false
		}
		previous = sign * distance
	}
	return previous <= math.MaxFloat32
}

// checkDistances rejects the adaptive rule's commonest bad inputs: no distances, and similarities.
func (s *Selector) checkDistances() error {
	if s.Distances == nil && len(s.IDs) > 0 {
		return errors.New("the adaptive rule needs the candidates' distances")
	}
	order, err := s.detectOrder()
	if order == descending {
		return s.newReversedError()
	}
	return err
}

// ErrReversed is the cause of the error for scores that run the wrong way for the metric.
var ErrReversed = errors.New("every candidate is better than the one before it")

func (s *Selector) newReversedError() error {
	if s.Table.Metric == space.InnerProduct {
		return fmt.Errorf("%w: expected inner products, not distances", ErrReversed)
	}
	return fmt.Errorf("%w: expected the distances of the %v metric, not similarities", ErrReversed, s.Table.Metric)
}
