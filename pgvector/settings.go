package pgvector

import (
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// maxEfSearch is pgvector's limit. A connection that has not used pgvector yet would ignore more.
const maxEfSearch = 1000

// A setting is a value that one statement needs for a parameter of the server.
type setting struct {
	name, value string
	// isMinimum says that a higher number of the session's own takes precedence.
	isMinimum bool
}

// chooseSettings returns the settings under which the vector index serves a request.
func (s source) chooseSettings(r remote.Request) []setting {
	if r.Exact {
		return nil
	}
	index, hasIndex := s.layout.findIndex(operators[s.scheme.Metric])
	isChosen := s.EfSearch == 0
	method, searchParam := "hnsw", setting{"hnsw.ef_search", strconv.Itoa(r.EfSearch), isChosen}
	switch {
	case index.ListCount > 0 && isChosen:
		// The square root is pgvector's advice for a first search.
		probeCount := math.Ceil(math.Sqrt(float64(index.ListCount)) * float64(r.EfSearch) / remote.InitialEfSearch)
		method, searchParam = "ivfflat", setting{"ivfflat.probes", strconv.Itoa(int(probeCount)), true}
	case index.ListCount > 0:
		method, searchParam.name = "ivfflat", "ivfflat.probes"
	case isChosen:
		searchParam.value = strconv.Itoa(min(max(r.EfSearch, r.N), maxEfSearch))
	}
	settings := []setting{searchParam}
	if s.layout.hasIterativeScans {
		// The scan then continues past dead and filtered rows. The candidates are sorted afterwards.
		settings = append(settings, setting{name: method + ".iterative_scan", value: "relaxed_order"})
	}
	if hasIndex && s.Ranking == nil {
		// The planner ignores the cost of reading vectors from TOAST, and so prefers a sequential
		// scan that is many times slower. Before PostgreSQL 18, disabling one can trigger the JIT compiler.
		settings = append(settings, setting{name: "enable_seqscan", value: "off"}, setting{name: "jit", value: "off"})
	}
	return settings
}

// queryWithSettings runs a query in one round trip, between statements that apply the settings
// and restore the session's own. Those wait in placeholders, and all end with the transaction.
func (s *Store) queryWithSettings(ctx context.Context, settings []setting, sql string, args []any, read func(pgx.Rows) error) error {
	var values parameters
	var apply, restore []string
	for _, setting := range settings {
		name, saved := "'"+setting.name+"'", "'lotusfilter."+setting.name+"'"
		// A connection that has not used pgvector yet has no value. Restoring NULL gives the default.
		current := "nullif(current_setting(" + name + ", true), '')"
		value := values.add(setting.value) + "::text"
		if setting.isMinimum {
			value = "greatest(" + value + "::int, " + current + "::int)::text"
		}
		apply = append(apply, "set_config("+saved+", coalesce("+current+", ''), true), set_config("+name+", "+value+", true)")
		restore = append(restore, "set_config("+name+", nullif(current_setting("+saved+"), ''), true)")
	}
	var batch pgx.Batch
	batch.Queue("SELECT "+strings.Join(apply, ", "), values...)
	batch.Queue(sql, args...).Query(read)
	batch.Queue("SELECT " + strings.Join(restore, ", "))
	return s.db.SendBatch(ctx, &batch).Close()
}
