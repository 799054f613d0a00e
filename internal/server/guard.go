package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// healthPath needs no token, since probes have none.
const healthPath = "/healthz"

// guard rejects the requests that a web page could make a browser send, and those without the token.
func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	expected := sha256.Sum256([]byte(s.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(token))
		hasToken := strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], expected[:]) == 1
		// The standard check admits every GET, so it gets the request as a POST.
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil:
			writeError(w, http.StatusForbidden, "cross-origin requests are not allowed")
		case !s.isOwnHost(host):
			writeError(w, http.StatusForbidden, fmt.Sprintf("the Host header is %.60q: to allow that name, start the server with --host", host))
		case s.Token != "" && !hasToken && r.URL.Path != healthPath:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, "the header Authorization must have the server's bearer token")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost rejects unknown names, since their owner can make them resolve to this server.
func (s *server) isOwnHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil && (address.IsLoopback() || s.Token != "") {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(s.Hosts, isHost)
}
