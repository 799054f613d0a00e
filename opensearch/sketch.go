package opensearch

import (
	"encoding/base64"
	"fmt"
	"math"

	"github.com/lotusfilter/lotusfilter/table"
)

// A stored sketch starts with a fingerprint of the vector and of the settings, which the
// shard checks on every read. A hash would not do, since some engines store a cosine vector
// normalized, with rounding errors that depend on the CPU. So the fingerprint is two random
// projections of the vector, seeded by the settings, and each may be off by one step.
//
// currentSketchScript and [layout.formatSketch] must compute the same projections.
const (
	fingerprintSize = 16

	currentSketchScript = `
boolean matches(String stored, int offset, double projection) {
  long steps = (long) (projection % 2147483648.0);
  for (int error = 0; error < 3; error++) {
    long candidate = steps + (error + 1) % 3 - 1;
    if (stored.startsWith(Long.toHexString(candidate & 2147483647L | 2147483648L), offset)) return true;
  }
  return false;
}
String getCurrentSketch(Map doc, Map params, float[] vector) {
  if (params.sketch == null) return null;
  String stored;
  try {
    stored = doc[params.sketch].value;
  } catch (Exception e) {
    return null; // no value, or an index in which the field is not a keyword
  }
  long state = ((Number) params.seed).longValue();
  double first = (int) (state >> 32), second = (int) state, a = 0, b = 0, norm = 0;
  for (int i = 0; i < vector.length; i++) {
    state = state * 6364136223846793005L + 1442695040888963407L;
    double x = vector[i];
    a += x * (short) (state >> 48);
    b += x * (short) (state >> 32);
    norm += x * x;
  }
  double factor = ((Number) params.factor).doubleValue();
  if (params.cosine && norm > 0) factor /= Math.sqrt(2 * norm);
  return matches(stored, 0, first + a * factor) && matches(stored, 8, second + b * factor) ? stored : null;
}`
)

// Sketch returns the value of the sketch field for a vector. A program that
// indexes it along with the vector leaves the worker nothing to do.
func (s *Store) Sketch(vector []float32) string { return s.layout.Load().formatSketch(vector) }

func (l *layout) formatSketch(vector []float32) string {
	state := l.scheme.Digest
	first, second := float64(int32(state>>32)), float64(int32(state))
	var a, b, norm float64
	for _, element := range vector {
		state = state*6364136223846793005 + 1442695040888963407
		x := float64(element) // its products are exact, so a fused multiply-add changes nothing
		a += x * float64(int16(state>>48))
		b += x * float64(int16(state>>32))
		norm += x * x
	}
	factor := l.getProjectionFactor()
	if l.scheme.Metric == table.Cosine && norm > 0 {
		factor /= math.Sqrt(2 * norm)
	}
	toSteps := func(projection float64) uint32 { return uint32(int64(math.Mod(projection, 1<<31))) | 1<<31 }
	return fmt.Sprintf("%x%x%s", toSteps(first+float64(a*factor)), toSteps(second+float64(b*factor)),
		base64.RawStdEncoding.EncodeToString(l.scheme.ComputeSketch(vector)))
}

// getProjectionFactor turns a projection into steps. The weights have 16 bits, so two
// unrelated vectors are about 19,000 steps apart, and two duplicates up to 600.
func (l *layout) getProjectionFactor() float64 { return 1 / math.Sqrt(float64(l.scheme.Unit)) }

// getSketchParameters returns those of currentSketchScript.
func (l *layout) getSketchParameters() object {
	return object{
		"vector": l.config.Vector, "sketch": l.config.Sketch, "cosine": l.scheme.Metric == table.Cosine,
		"seed": int64(l.scheme.Digest), "factor": l.getProjectionFactor(),
	}
}
