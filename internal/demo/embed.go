package demo

import (
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	dim = 256
	// coordinatesPerTerm is large enough that two terms with one hash collision
	// still have nearly orthogonal vectors.
	coordinatesPerTerm = 8
	// countSmoothing is added to a term's count, or a name that occurs once would
	// outweigh the rest of its sentence.
	countSmoothing = 20
	// The constants of Knuth's 64-bit linear congruential generator.
	multiplier, increment = 6364136223846793005, 1442695040888963407
)

// An Embedder hashes a text's words into a vector, weighting rare ones most.
type Embedder struct {
	weights map[string]float32
}

// NewEmbedder computes each word's inverse document frequency.
func NewEmbedder(docs []Doc) *Embedder {
	weights := map[string]float32{}
	for _, doc := range docs {
		for _, term := range splitTerms(doc.Text) {
			weights[term]++
		}
	}
	for term, count := range weights {
		weights[term] = float32(math.Log(1 + float64(len(docs))/float64(count+countSmoothing)))
	}
	return &Embedder{weights}
}

// Embed returns the vector of text, or nil if no doc has any of its words.
func (e *Embedder) Embed(text string) []float32 {
	vector, known := make([]float32, dim), false
	for _, term := range splitTerms(text) {
		weight := e.weights[term]
		known = known || weight > 0
		hash := fnv.New64a()
		hash.Write([]byte(term))
		state := hash.Sum64()
		for range coordinatesPerTerm {
			state = state*multiplier + increment
			// The high bits are the most random: eight select a coordinate, and the next its sign.
			coordinate, sign := state>>56, 1-2*float32(state>>55&1)
			vector[coordinate] += sign * weight
		}
	}
	if !known {
		return nil
	}
	return vector
}

// splitTerms returns the distinct words of text, in lower case and without a final s.
func splitTerms(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	for i, word := range words {
		if len(word) > 3 {
			words[i] = strings.TrimSuffix(word, "s")
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
