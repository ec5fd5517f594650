package openstacktest

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// testsHandler tells a test's handler from those that a ServeMux makes up, for redirects and errors.
type testsHandler struct{ http.Handler }

// register adds a handler to a mux. It panics if the mux refuses the pattern.
func register(mux *http.ServeMux, pattern string, handler http.HandlerFunc) {
	defer func() {
		if p := recover(); p != nil {
			panic(fmt.Sprintf("openstacktest: %v", p))
		}
	}()
	mux.Handle(pattern, testsHandler{handler})
}

// withFallback gives a request to its handler in the mux, or else to the fallback.
func withFallback(mux *http.ServeMux, fallback http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, _ := mux.Handler(r)
		if _, matches := found.(testsHandler); matches {
			mux.ServeHTTP(w, r.Clone(r.Context())) // The mux writes its path values into the request.
		} else {
			fallback.ServeHTTP(w, r)
		}
	})
}

// mustBeReachable panics if a pattern is malformed, or if the calls that it means would never match it.
func mustBeReachable(service Service, d api.Definition, pattern string) {
	register(http.NewServeMux(), pattern, http.NotFound)
	if reason := whyUnreachable(d, pattern); reason != "" {
		panic(fmt.Sprintf("openstacktest: no call to %s would match the pattern %q: %s", service, pattern, reason))
	}
}

func whyUnreachable(d api.Definition, pattern string) string {
	methods := []string{
		"", http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
		"COPY", // Swift has it.
	}
	method, target := "", strings.TrimSpace(pattern)
	if i := strings.IndexAny(target, " \t"); i >= 0 {
		method, target = target[:i], strings.TrimSpace(target[i:])
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(target, "/"), "/")
	switch {
	case !slices.Contains(methods, method):
		return "OpenStack has no method " + method
	case !strings.HasPrefix(target, "/"):
		return "start the path with a slash, and leave out the host"
	case strings.ContainsAny(target, "?#"):
		return "leave out the query"
	case target != "/" && strings.TrimSuffix(target, "/") != path.Clean(target), strings.HasSuffix(pattern, " "):
		return "the path has an empty segment, a dot segment or a space at its end"
	case slices.Contains([]string{d.Version, d.VersionAlias, internalPrefix}, "/"+first):
		return "leave out /" + first
	case d.ProjectInPath && (looksLikeProject(first) || strings.HasPrefix(first, "{") && rest != ""):
		return "leave out the project, and start with the name of a resource"
	}
	return ""
}
