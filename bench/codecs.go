package bench

import (
	"fmt"
	"slices"
	"strings"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/table"
)

// codecs are for 384 dimensions. The first is the reference. Each IVF searches half of its lists.
var codecs = []string{
	"Flat", "SQfp16", "HNSW32,SQ8", "IVF16,SQ8", "IVF16,SQ4", "IVF16,PQ96np", "IVF16,PQ48np", "IVF16,PQ96x4fs",
	"RR384,IVF16,RaBitQ", "IVF16,PQ96x4fs,Refine(SQ8)",
}

// A codecScore holds the needs met by one index, for each set and K.
type codecScore struct{ plain, decoded, original samples }

// runCodecs measures the needs that a wrapped, compressed index meets, with a table of its
// decoded vectors and with one of the originals.
func (r *run) runCodecs() {
	scores := make([]codecScore, len(codecs))
	for _, model := range models[:r.chooseSize(len(models), 1)] {
		for _, corpus := range corpora {
			d := r.loadLabelled(corpus, model)
			r.logf("%s: codecs", d.name)
			needs := loadNeeds(corpus, len(d.test))
			original := must(table.Build(r.ctx, d.base, table.Config{}))
			row := []any{d.name}
			for i, description := range codecs {
				index := d.loadFAISSIndex(description)
				scores[i].record(r, index, original, d, needs, description)
				last := len(scores[i].plain) - 1
				row = append(row, fmt.Sprintf("%+.3f", scores[i].decoded[last]-scores[i].plain[last]))
			}
			r.getTable(fmt.Sprintf("Gain over the index's own plain search, K=%d", maxK), append([]string{""}, codecs...)...).add(row...)
			r.release()
		}
	}
	flatGain := scores[0].decoded.mean() - scores[0].plain.mean()
	for i, s := range scores {
		gain := s.decoded.mean() - s.plain.mean()
		r.getTable("Needs met, the mean over the sets and K=5 and 10", "", "Plain", "Wrapped", "With a table of the originals", "Gain over Flat's").
			add(codecs[i], formatScore(s.plain.mean()), formatScore(s.decoded.mean()), formatScore(s.original.mean()), gain/flatGain)
		r.addTarget(codecs[i]+": gain over that of Flat", gain/flatGain, greaterOrEqual, 0.75)
	}
}

func (s *codecScore) record(r *run, index gofaiss.Index, original *table.Table, d *dataset, needs []needSet, description string) {
	if strings.Contains(description, "IVF") {
		setParameter(index, "nprobe", 8)
	} else if strings.Contains(description, "HNSW") {
		setParameter(index, "efSearch", 64)
	}
	if strings.Contains(description, "Refine") {
		setParameter(index, "k_factor_rf", 4)
	}
	r.closeLater(must(faiss.Adopt(index)))
	decoded := must(lotusfilter.BuildTable(r.ctx, index, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}))
	for scores, searched := range map[*samples]gofaiss.Index{
		&s.plain: index, &s.decoded: must(lotusfilter.Wrap(index, decoded)), &s.original: must(lotusfilter.Wrap(index, original)),
	} {
		_, labels, err := searched.Search(slices.Concat(d.test...), maxK)
		check(err)
		for _, k := range answerKs {
			*scores = append(*scores, computeNeedsMet(needs, slices.Collect(slices.Chunk(labels, maxK)), k))
		}
	}
}
