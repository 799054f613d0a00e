package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/demo"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// The bytes and strings packages have nearly the same comments, so one tenant's
// passages lie right beside the other's.
var (
	tenants   = []string{"bytes", "strings", "os"}
	questions = []string{"split into substrings", "index of the last instance", "read a file", "convert to upper case"}
)

func newTestHandler(t *testing.T) http.Handler {
	source := expect.Must(demo.FindStandardLibrary(t.Context()))
	var docs []demo.Doc
	for _, tenant := range tenants {
		for _, doc := range expect.Must(demo.ReadDocs(t.Context(), filepath.Join(source, tenant))) {
			doc.Package = tenant
			docs = append(docs, doc)
		}
	}
	passages := expect.Must(collection.Open(t.Context(), t.TempDir(), collection.Config{}))
	t.Cleanup(func() { expect.NoError(t, passages.Close()) })
	return (&service{docs, demo.NewEmbedder(docs), passages}).newHandler()
}

func call(handler http.Handler, method, address string) (reply page, status int) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(method, address, nil))
	_ = json.Unmarshal(response.Body.Bytes(), &reply) // an error's body is text
	return reply, response.Code
}

func formatSearchURL(tenant, question string) string {
	return "/search?" + url.Values{"tenant": {tenant}, "q": {question}}.Encode()
}

// expectPages reads three pages. They must be full, be the tenant's alone, show no
// passage twice, and lead with the latest version.
func expectPages(t *testing.T, handler http.Handler, tenant, question string, version int) {
	var hits []collection.Hit
	for address := formatSearchURL(tenant, question); len(hits) < 3*pageSize; {
		reply, status := call(handler, http.MethodGet, address)
		expect.True(t, status == http.StatusOK && len(reply.Hits) == pageSize, "%s gave %d, %v", address, status, reply)
		hits, address = append(hits, reply.Hits...), reply.Next
	}
	isSeen := map[any]bool{}
	for _, hit := range hits {
		isForeign := slices.ContainsFunc(append(hit.Hidden, hit), func(h collection.Hit) bool { return h.Attributes["tenant"] != tenant })
		expect.True(t, !isForeign && !isSeen[hit.Attributes["passage"]], "%s, %q: got %+v", tenant, question, hit)
		isSeen[hit.Attributes["passage"]] = true
	}
	expect.True(t, hits[0].Attributes["version"] == float64(version) && len(hits[0].Hidden) >= version-1, "%s, %q: got %+v", tenant, question, hits[0])
}

func TestEachVersionReplacesTheLastInResults(t *testing.T) {
	handler := newTestHandler(t)
	for version := 1; version <= len(versionPrefixes); version++ {
		_, status := call(handler, http.MethodPost, fmt.Sprint("/publish?version=", version))
		expect.Equal(t, status, http.StatusOK)
		for _, tenant := range tenants {
			for _, question := range questions {
				expectPages(t, handler, tenant, question, version)
			}
		}
	}

	for _, tenant := range []string{"", "nobody"} {
		reply, status := call(handler, http.MethodGet, formatSearchURL(tenant, "file"))
		expect.True(t, status == http.StatusOK && len(reply.Hits) == 0, "got %d, %v", status, reply)
	}
	_, searchStatus := call(handler, http.MethodGet, formatSearchURL("os", "zzzz"))
	_, publishStatus := call(handler, http.MethodPost, "/publish?version=9")
	expect.Equal(t, []int{searchStatus, publishStatus}, []int{http.StatusBadRequest, http.StatusBadRequest})
}
