package storetest

import (
	"fmt"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// GenerateGoldenVector returns the vector of the golden sketches, whose distance scale is 0.95.
func GenerateGoldenVector() []float32 {
	vector := make([]float32, 300)
	for i := range vector {
		vector[i] = float32(i*i%17-8) / 4
	}
	return vector
}

// CheckGoldenSketches compares the stored form of a fixed vector's sketch with the expected one
// for each metric. Stores hold those values and the saved settings, so a change makes them all outdated.
func CheckGoldenSketches(t *testing.T, encode func(*remote.Scheme, []float32) string, expected map[table.Metric]string) {
	vector := GenerateGoldenVector()
	for number, metric := range []table.Metric{table.L2, table.Cosine, table.InnerProduct} {
		settings := fmt.Sprintf(`{"lotusfilter":1,"of":"v","metric":%d,"dim":300,"unit":0.95}`, number)
		scheme := expect.Must(remote.LoadScheme(settings, "s", "v", 0))
		expect.Equal(t, scheme.Metric, metric)
		expect.Equal(t, expect.Must(scheme.MarshalSettings()), settings)
		expect.Equal(t, encode(scheme, vector), expected[metric])
	}
}
