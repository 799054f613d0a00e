package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lotusfilter/lotusfilter/collection"
)

type metrics struct {
	durations *prometheus.HistogramVec
	handler   http.Handler
}

func newMetrics(c *collection.Collection) *metrics {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "lotusfilter_request_duration_seconds", Help: "The time to answer a request, by route and status.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 2, 19),
	}, []string{"route", "status"})
	documents := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "lotusfilter_documents", Help: "The number of documents."},
		func() float64 { return float64(c.Info().DocumentCount) })
	registry := prometheus.NewRegistry()
	registry.MustRegister(durations, documents, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &metrics{durations, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
}

// A recorder keeps the outcome of a request.
type recorder struct {
	http.ResponseWriter
	status int
	// cause is the error behind a status of 500 or more, which the client does not see.
	cause error
}

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// observe measures and logs each request. It names the route, and not the path, which may have an id.
func (s *server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, outcome := time.Now(), &recorder{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(outcome, r)
		route, seconds := cmp.Or(r.Pattern, "none"), time.Since(start).Seconds()
		s.metrics.durations.WithLabelValues(route, strconv.Itoa(outcome.status)).Observe(seconds)

		level, attributes := slog.LevelInfo, []slog.Attr{
			slog.String("route", route), slog.Int("status", outcome.status), slog.Float64("seconds", seconds), slog.String("client", r.RemoteAddr),
		}
		if outcome.cause != nil {
			level, attributes = slog.LevelError, append(attributes, slog.Any("error", outcome.cause))
		}
		s.Logger.LogAttrs(r.Context(), level, "request", attributes...)
	})
}
