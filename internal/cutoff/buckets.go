package cutoff

import (
	"math"
)

// Buckets quantizes a distance to one byte. Bucket i holds the distances from
// Buckets[i] up to Buckets[i+1]. The bounds start at zero and increase strictly.
type Buckets [256]float32

// anchorBucket is the bucket just above the distance that the buckets were made for.
const anchorBucket = 240

// NewBuckets returns logarithmic buckets that have epsilon on a boundary. Their
// steps are under 2% just below typicalDistance, where thresholds are chosen, and
// grow towards both ends, so that a byte still covers every float32.
func NewBuckets(typicalDistance, epsilon float32) *Buckets {
	anchor := 1.5 * float64(max(typicalDistance, epsilon))
	if anchor == 0 {
		anchor = 1
	}
	anchorLog2 := math.Log2(min(max(anchor, 1e-25), 1e38))
	var b Buckets
	for bucket := 1; bucket < len(b)-1; bucket++ {
		var octaves float64
		x := float64(bucket - anchorBucket)
		if x <= 0 {
			octaves = x/40 + 24*math.Pow(x/anchorBucket, 5)
		} else {
			fraction := x / (255 - anchorBucket)
			octaves = (128 - anchorLog2) * fraction * fraction * fraction
		}
		b[bucket] = float32(math.Exp2(anchorLog2 + octaves))
	}
	b[255] = math.MaxFloat32
	if epsilon > 0 {
		b[max(b.Of(epsilon), 1)] = epsilon
	}
	return &b
}

// Of returns the bucket that holds distance.
func (b *Buckets) Of(distance float32) (bucket uint8) {
	for step := uint8(128); step > 0; step /= 2 {
		if !(b[bucket+step] > distance) {
			bucket += step
		}
	}
	return bucket
}

// A BucketFinder is a faster [Buckets.Of], for distances that are not negative.
type BucketFinder struct {
	buckets     *Buckets
	lowerBounds [1 << 15]uint8 // by the upper half of a distance's bits
}

// NewBucketFinder returns the finder for b.
func NewBucketFinder(b *Buckets) *BucketFinder {
	f := &BucketFinder{buckets: b}
	var bucket uint8
	for i := range f.lowerBounds {
		bucket = f.advance(bucket, math.Float32frombits(uint32(i)<<16))
		f.lowerBounds[i] = bucket
	}
	return f
}

// Of returns the bucket that holds distance.
func (f *BucketFinder) Of(distance float32) uint8 {
	return f.advance(f.lowerBounds[math.Float32bits(distance)>>16%uint32(len(f.lowerBounds))], distance)
}

func (f *BucketFinder) advance(bucket uint8, distance float32) uint8 {
	for bucket < 255 && f.buckets[bucket+1] <= distance {
		bucket++
	}
	return bucket
}

// AtLeast returns the lowest bucket that starts at distance or above.
func (b *Buckets) AtLeast(distance float32) uint8 {
	if distance <= 0 {
		return 0
	}
	bucket := b.Of(distance)
	if b[bucket] < distance && bucket < 255 {
		bucket++
	}
	return bucket
}
