package cutoff

import "math"

// MaxDistance is a distance that no pair exceeds.
const MaxDistance = math.MaxFloat32

// A Scale describes the distances of one embedding model.
type Scale struct {
	Metric Metric
	// Unit is the distance scale: the distance between unrelated vectors. The default
	// thresholds are fractions of it.
	Unit float32
}
