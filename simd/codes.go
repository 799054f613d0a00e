package simd

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
	"github.com/lotusfilter/lotusfilter/internal/grow"
)

const (
	// codeAlign is the number of dimensions that a kernel takes in one step.
	codeAlign = 8
	// With seven bits, AVX2 can add four products in a 16-bit lane, and NEON can
	// treat the unsigned operand as signed.
	sevenBitOffset = 64
	// recordTermsSize is the size of the terms in a saved code.
	recordTermsSize = 12
	// roundingSlack covers float32 rounding, relative to a vector's size.
	roundingSlack = 1e-5
)

// Codes holds vectors as one small integer per dimension, each vector with the
// size of its rounding error. Distances between codes are several times
// cheaper than exact ones and, less the two errors, never larger.
type Codes struct {
	// Center is what the codes are relative to. It must not change once one is set.
	Center []float32
	// Codes lie strictly between ±offset, and adding it makes them unsigned,
	// as x86 requires of one operand of a product.
	offset int32
	stride int
	values []int8
	terms  []codeTerms
}

// codeTerms turns an integer inner product of codes back into a distance.
type codeTerms struct {
	step   float32 // the distance between consecutive code values
	norm   float32 // squared length of the decoded vector, rounded down
	margin float32 // distance from the decoded vector to the real one, rounded up
	bias   int32   // cancels the offset on the other operand of a product
}

// NewCodes returns codes for n vectors. Codes are relative to center, and are
// the more precise the nearer it is to the vectors. Only codes with the same
// center can be compared.
func NewCodes(center []float32, n int) *Codes {
	c := NewSevenBitCodes(center, n)
	if cpu.Active == cpu.AVX512 {
		c.offset = 128 // an eighth bit halves the error
	}
	return c
}

// NewSevenBitCodes is like [NewCodes], but its codes are valid on every CPU, and
// so can be saved. They can be compared only with other seven-bit codes.
func NewSevenBitCodes(center []float32, n int) *Codes {
	c := &Codes{Center: center, offset: sevenBitOffset, stride: (len(center) + codeAlign - 1) / codeAlign * codeAlign}
	c.Resize(n)
	return c
}

// AllocateWith stores n vectors in zeroed memory from allocate, instead of in c's
// own. A kernel may read up to 64 bytes past the last code.
func (c *Codes) AllocateWith(n int, allocate func(size int) ([]byte, error)) error {
	valueBytes := (n*c.stride/cacheLine + 2) * cacheLine
	memory, err := allocate(valueBytes + (n+1)*int(unsafe.Sizeof(codeTerms{})))
	if err != nil {
		return err
	}
	c.values = unsafe.Slice((*int8)(unsafe.Pointer(&memory[0])), n*c.stride)
	c.terms = unsafe.Slice((*codeTerms)(unsafe.Pointer(&memory[valueBytes])), n)
	return nil
}

// Layout describes the memory of c to a kernel in another language. Codes are
// stride bytes apart and lie strictly between ±offset. The terms of each are
// three float32 values, its step, norm and margin, and an int32, its bias.
func (c *Codes) Layout() (values, terms unsafe.Pointer, stride, offset int) {
	values = unsafe.Pointer(unsafe.SliceData(c.values))
	terms = unsafe.Pointer(unsafe.SliceData(c.terms))
	return values, terms, c.stride, int(c.offset)
}

// Resize sets the number of vectors, keeping the codes of those that remain.
func (c *Codes) Resize(n int) {
	c.values, c.terms = grow.To(c.values, n*c.stride), grow.To(c.terms, n)
}

// Clone returns a copy that has only the center in common with c.
func (c *Codes) Clone() *Codes {
	clone := *c
	clone.values, clone.terms = grow.Clone(c.values), grow.Clone(c.terms)
	return &clone
}

// Set encodes scale·x as vector i. Different vectors may be set concurrently.
func (c *Codes) Set(i int, x []float32, scale float32) {
	mustMatch(len(x), len(c.Center))
	extent := maxOffset(x, c.Center, scale)
	var inverseStep float32
	if extent > 1e-30 { // anything smaller squares to zero
		inverseStep = float32(c.offset-1) / extent
	}
	var sums codeSums
	quantize(c.code(i), x, c.Center, scale, inverseStep, &sums)

	step := float64(extent) / float64(c.offset-1)
	norm := step * step * float64(sums.squares)
	c.terms[i] = codeTerms{
		step:   float32(step),
		norm:   float32(norm * (1 - roundingSlack)),
		margin: float32(step*math.Sqrt(float64(sums.residual))*1.01 + math.Sqrt(norm)*roundingSlack),
		bias:   -c.offset * sums.values,
	}
}

// SetUnknown encodes as vector i an unknown vector within radius of the center.
func (c *Codes) SetUnknown(i int, radius float32) {
	clear(c.code(i))
	c.terms[i] = codeTerms{margin: radius}
}

// AddMargin makes vector i stand for any within a further Euclidean distance of it.
func (c *Codes) AddMargin(i int, distance float32) { c.terms[i].margin += distance }

// Copy makes vector dst a copy of vector src.
func (c *Codes) Copy(dst, src int) {
	copy(c.code(dst), c.code(src))
	c.terms[dst] = c.terms[src]
}

// RecordSize returns the size of a saved code: its step, norm and margin as
// little-endian float32 values, and then one byte for each of dim dimensions.
func RecordSize(dim int) int { return recordTermsSize + dim }

// AppendRecord appends the saved form of vector i to record.
func (c *Codes) AppendRecord(record []byte, i int) []byte {
	for _, term := range [...]float32{c.terms[i].step, c.terms[i].norm, c.terms[i].margin} {
		record = binary.LittleEndian.AppendUint32(record, math.Float32bits(term))
	}
	return append(record, asBytes(c.code(i)[:len(c.Center)])...)
}

// SetRecord sets vector i from what [Codes.AppendRecord] wrote, and validates it.
func (c *Codes) SetRecord(i int, record []byte) error {
	mustMatch(len(record), RecordSize(len(c.Center)))
	terms := &c.terms[i]
	for j, term := range [...]*float32{&terms.step, &terms.norm, &terms.margin} {
		*term = math.Float32frombits(binary.LittleEndian.Uint32(record[4*j:]))
		if !(*term >= 0 && *term <= math.MaxFloat32) {
			return fmt.Errorf("code %d has the term %v, expected a finite value of 0 or more", i, *term)
		}
	}
	copy(asBytes(c.code(i)), record[recordTermsSize:])
	var sum int32
	for _, value := range c.code(i) {
		if int32(value) <= -c.offset || int32(value) >= c.offset {
			return fmt.Errorf("code %d has the value %d, expected one strictly between ±%d", i, value, c.offset)
		}
		sum += int32(value)
	}
	terms.bias = -c.offset * sum
	return nil
}

// Get returns the code of vector i, whose values are steps from the center, up to ±maxValue.
func (c *Codes) Get(i uint32) (code []int8, step float32, maxValue int) {
	return c.code(int(i))[:len(c.Center)], c.terms[i].step, int(c.offset - 1)
}

// Norm returns the squared distance from decoded vector i to the center.
func (c *Codes) Norm(i uint32) float32 { return c.terms[i].norm / (1 - roundingSlack) }

// Distance returns the squared distance between decoded vectors i and j. It is
// exactly 0 if they were set from equal vectors.
func (c *Codes) Distance(i, j uint32) float32 {
	a, b := c.terms[i], c.terms[j]
	x, y := c.code(int(i)), c.code(int(j))
	if a == b && slices.Equal(x, y) {
		return 0
	}
	var innerProduct [1]int32
	rowDots(innerProduct[:], x, c.values, []uint32{j})
	norms := (float64(a.norm) + float64(b.norm)) / (1 - roundingSlack)
	return float32(max(norms-2*float64(a.step)*float64(b.step)*float64(innerProduct[0]), 0))
}

// Uncertainty returns how much vector i can change the square root of
// an estimate. It includes the vector's part of the rounding error.
func (c *Codes) Uncertainty(i uint32) float32 {
	return c.terms[i].margin + float32(math.Sqrt(2*roundingSlack*float64(c.terms[i].norm)))
}

func (c *Codes) code(i int) []int8 { return c.values[i*c.stride:][:c.stride] }

func asBytes(code []int8) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(code))), len(code))
}

// codeSums holds the sums that quantizing a vector computes, in steps.
type codeSums struct {
	values, squares int32
	residual        float32
}
