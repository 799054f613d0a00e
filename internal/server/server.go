// Package server serves a collection over HTTP, as openapi.json describes.
package server

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lotusfilter/lotusfilter/collection"
)

// The limits on a request. Package collection has those on filters and documents.
const (
	MaxBodySize   = 64 << 20
	MaxK          = 1000
	MaxShownCount = 10_000
	// maxBufferedSize bounds the bodies that are in memory at once. Other requests wait.
	maxBufferedSize = 4 * MaxBodySize
)

//go:embed openapi.json
var openAPIDocument []byte

// Config holds the settings of [Serve].
type Config struct {
	// Token is the bearer token that requests must have. It may be empty only on a loopback address.
	Token string
	// Hosts holds the names, besides localhost, by which clients may address the server.
	Hosts []string
	// Timeout limits the time of a request, except for a backup.
	Timeout time.Duration
	Logger  *slog.Logger
}

// ErrTokenRequired is returned by [CheckListener].
var ErrTokenRequired = errors.New("an address that is not loopback needs a bearer token")

// CheckListener returns an error if serving on a listener would admit anyone on the network.
func CheckListener(listener net.Listener, config Config) error {
	if address, isTCP := listener.Addr().(*net.TCPAddr); config.Token == "" && (!isTCP || !address.IP.IsLoopback()) {
		return ErrTokenRequired
	}
	return nil
}

// Serve answers requests until ctx ends. It then stops accepting them, and returns when
// those in progress have finished or have had the time of Config.Timeout.
func Serve(ctx context.Context, listener net.Listener, c *collection.Collection, config Config) error {
	if err := CheckListener(listener, config); err != nil {
		return err
	}
	s := &server{Config: config, collection: c, buffers: semaphore.NewWeighted(maxBufferedSize), metrics: newMetrics(c)}
	httpServer := &http.Server{
		Handler: s.newHandler(), ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: min(10*time.Second, config.Timeout), ReadTimeout: config.Timeout, WriteTimeout: 2 * config.Timeout,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	served := make(chan error, 1)
	go func() { served <- httpServer.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), config.Timeout)
	defer cancel()
	_ = httpServer.Shutdown(deadline) // Close ends whatever has outlasted the deadline
	return httpServer.Close()
}

type server struct {
	Config
	collection *collection.Collection
	buffers    *semaphore.Weighted
	metrics    *metrics
}

func (s *server) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/documents", s.handleJSON(s.applyBatch))
	mux.Handle("POST /v1/search", s.handleJSON(s.search))
	mux.Handle("POST /v1/diversify", s.handleJSON(s.diversify))
	mux.HandleFunc("GET /v1/documents/{id...}", func(w http.ResponseWriter, r *http.Request) {
		document, err := s.collection.Get(r.PathValue("id"))
		writeReply(w, document, err)
	})
	mux.HandleFunc("GET /v1/backup", s.writeBackup)
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) { writeReply(w, map[string]string{"status": "ok"}, nil) })
	mux.Handle("GET /metrics", s.metrics.handler)
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { writeReply(w, json.RawMessage(openAPIDocument), nil) })
	return s.observe(s.guard(mux))
}

func (s *server) writeBackup(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="documents.db"`)
	if err := s.collection.Backup(deadlineWriter{w, s.Timeout}); err != nil {
		s.Logger.Warn("a backup failed", "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
}

// A deadlineWriter gives each write its own timeout, so that only a client that stalls loses a long reply.
type deadlineWriter struct {
	w       http.ResponseWriter
	timeout time.Duration
}

func (d deadlineWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(d.timeout)); err != nil {
		return 0, fmt.Errorf("setting the deadline: %w", err)
	}
	return d.w.Write(p)
}
