//go:build storebench

package opensearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote/storebench"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
)

func BenchmarkAnswers(b *testing.B) { storebench.MeasureAnswers(b, connect(b).create, nil) }

func BenchmarkSpeed(b *testing.B) {
	storebench.MeasureSpeed(b, connect(b).create, func(filled storetest.Collection[json.RawMessage], efSearch int) []storebench.Variant {
		c := filled.(collection)
		var first struct {
			Sketch string `json:"lotus_sketch"`
		}
		expect.NoError(b, c.call(http.MethodGet, "_source/0", nil, &first))
		fmt.Printf("A sketch takes %d bytes.\n", len(first.Sketch))

		// Like ours, the peers return no _source, and count no total.
		knn := func(efSearch, n int, mmr object) func([]float32) error {
			return func(query []float32) error {
				request := object{
					"size": n, "_source": false, "track_total_hits": false,
					"query": object{"knn": object{"embedding": object{"vector": query, "k": n, "method_parameters": object{"ef_search": efSearch}}}},
				}
				if mmr != nil {
					request["ext"] = object{"mmr": mmr}
				}
				var reply searchReply
				err := c.call(http.MethodPost, "_search", request, &reply)
				if err == nil && len(reply.Hits.Hits) != n {
					return fmt.Errorf("got %d hits, expected %d", len(reply.Hits.Hits), n)
				}
				return err
			}
		}
		diverse := func(config Config) func([]float32) error {
			store := expect.Must(Open(ctx, c, config))
			return func(query []float32) error {
				_, _, err := store.Search(ctx, Query{Vector: query}, Options{K: 10})
				return err
			}
		}
		return []storebench.Variant{
			{Name: "Plain top ten of equal recall", Search: knn(efSearch, 10, nil)},
			{Name: "Diverse, from sketches", Search: diverse(Config{Index: c.name})},
			{Name: "Diverse, from vectors", Search: diverse(Config{Index: c.name, Sketch: "none"})},
			{Name: "Plain top ten at OpenSearch's default", Search: knn(10, 10, nil)},
			{Name: "Fetching 40 ids", Search: knn(efSearch, 40, nil)},
			{Name: "OpenSearch's MMR, its default 30 candidates", Search: knn(efSearch, 10, object{"diversity": 0.2})},
		}
	})
}
