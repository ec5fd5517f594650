// Package api holds what the services of the fake share: how each describes its
// HTTP API, the calls that it gets, and the replies that it gives.
//
// No service locks anything. Package openstacktest holds one lock around every
// handler, and around every other use of a service.
package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Definition describes the HTTP API of a service.
type Definition struct {
	// Name is that of the project that implements the service, such as "nova".
	Name string
	// Version is the path prefix of the API. VersionAlias, if set, is another prefix of the same API.
	Version, VersionAlias string
	// VersionInCatalog says whether the catalog's URL ends in Version.
	VersionInCatalog bool
	// ProjectInPath says whether a project ID may follow Version.
	ProjectInPath bool
	// NeedsNoToken lets calls without a valid token reach the routes.
	NeedsNoToken bool

	// MaxBody is the size in bytes of the largest request that the service reads. Zero means any.
	MaxBody int

	// Unversioned answers a path outside Version, without a token.
	Unversioned Handler
	// VersionDocument, if set, answers Version itself, without a token.
	VersionDocument Handler
	// CheckCall, if set, sees each authenticated call first. An error that it returns is the reply.
	CheckCall Handler
	// NoSuchPath is the 404 for a path that no release of the service has.
	NoSuchPath Reply
	Routes     []Route
}

// A Handler answers a call. The body of its reply is encoded after the cloud's
// lock is released, so it must share nothing that is changed in place.
type Handler func(*Call) Reply

// Route is a method and a path, in which "*" stands for one segment.
type Route struct {
	Method, Path string
	Handle       Handler
}

// Get returns the route of a GET.
func Get(path string, h Handler) Route { return Route{Method: http.MethodGet, Path: path, Handle: h} }

// Post returns the route of a POST.
func Post(path string, h Handler) Route { return Route{Method: http.MethodPost, Path: path, Handle: h} }

// Put returns the route of a PUT.
func Put(path string, h Handler) Route { return Route{Method: http.MethodPut, Path: path, Handle: h} }

// Delete returns the route of a DELETE.
func Delete(path string, h Handler) Route {
	return Route{Method: http.MethodDelete, Path: path, Handle: h}
}

// Match reports whether a request is for this route, and returns what each "*" stands for.
func (r Route) Match(method, path string) (args []string, ok bool) {
	ok = method == r.Method && slices.EqualFunc(strings.Split(r.Path, "/"), strings.Split(path, "/"), func(want, got string) bool {
		if want == "*" && got != "" {
			args = append(args, got)
			return true
		}
		return want == got
	})
	return args, ok
}

// CutSegments removes whole leading segments of a path. What is left starts with a slash.
func CutSegments(path, prefix string) (rest string, found bool) {
	if path == prefix || path == "" {
		return "/", path == prefix
	}
	if strings.HasPrefix(path, prefix+"/") {
		return path[len(prefix):], true
	}
	return path, false
}

// Version is the version of an API, such as 2.93.
type Version struct{ Major, Minor int }

// ParseVersion takes only the plain form MAJOR.MINOR.
func ParseVersion(text string) (v Version, ok bool) {
	_, err := fmt.Sscanf(text, "%d.%d", &v.Major, &v.Minor)
	inRange := v.Major > 0 && v.Minor >= 0
	return v, err == nil && inRange && text == fmt.Sprintf("%d.%d", v.Major, v.Minor)
}
