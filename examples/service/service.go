package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"strings"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/demo"
)

const pageSize = 5

// versionPrefixes generate the versions of a comment. The first is the real text.
var versionPrefixes = []string{"", "The ", "A "}

type service struct {
	docs     []demo.Doc
	embedder *demo.Embedder // represents your embedding model
	passages *collection.Collection
}

// newHandler trusts its callers. A real service takes the tenant from the login, and
// keeps /publish from the public.
func (s *service) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /search", s.search)
	mux.HandleFunc("POST /publish", s.publish)
	return mux
}

// publish upserts a version of every comment. Searches see all of it or none.
func (s *service) publish(w http.ResponseWriter, r *http.Request) {
	version, _ := strconv.Atoi(r.FormValue("version"))
	if version < 1 || version > len(versionPrefixes) {
		http.Error(w, fmt.Sprint("version must be 1 to ", len(versionPrefixes)), http.StatusBadRequest)
		return
	}
	var batch collection.Batch
	for number, doc := range s.docs {
		tenant, _, _ := strings.Cut(doc.Package, "/") // each top-level package, such as net, is one
		text := versionPrefixes[version-1] + doc.Text
		batch.Upsert = append(batch.Upsert, collection.Document{
			ID: fmt.Sprint(number, "/", version), Vector: s.embedder.Embed(text),
			Attributes: map[string]any{"tenant": tenant, "passage": number, "version": version, "text": text},
		})
	}
	_, err := s.passages.Apply(r.Context(), batch)
	writeReply(w, map[string]int{"published": len(batch.Upsert)}, err)
}

type page struct {
	Hits []collection.Hit `json:"hits"`
	// Next is the address of the following page. It lists what has been shown,
	// so the service keeps no state.
	Next string `json:"next,omitempty"`
}

func (s *service) search(w http.ResponseWriter, r *http.Request) {
	params := r.URL.Query()
	query := s.embedder.Embed(params.Get("q"))
	if query == nil {
		http.Error(w, "q has no word that is in the manual", http.StatusBadRequest)
		return
	}
	// With one result for each passage, even versions that are not near-duplicates are not shown twice.
	hits, _, err := s.passages.Search(r.Context(), collection.Query{
		Vector: query, K: pageSize, Where: collection.Filter{"tenant": params.Get("tenant")},
		PreferBy: "version", GroupBy: "passage", Shown: params["shown"], Hidden: true,
	})
	reply := page{Hits: hits}
	for _, hit := range hits {
		params.Add("shown", hit.ID)
	}
	if len(hits) == pageSize {
		reply.Next = "/search?" + params.Encode()
	}
	writeReply(w, reply, err)
}

func writeReply(w http.ResponseWriter, reply any, err error) {
	if err != nil {
		log.Print(err)
		http.Error(w, "the request failed; see the service's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // only a client that has gone causes an error
}
