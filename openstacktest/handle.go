package openstacktest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime/debug"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Handle answers calls that the fake does not implement, which would otherwise
// get 501 and fail the test. The basic calls stay the fake's own, so a handler
// for "POST /servers/{id}/action" gets a resize, and not a reboot. A handler
// does replace the calls that only machine controllers make, such as
// "POST /ports"; docs/testing.md lists them.
//
// The pattern is that of [http.ServeMux], for a path as in Request.Path. Tokens
// are checked, faults hit and requests are logged as for any call. The handler
// may use the Region, and may be called concurrently.
//
// A service that the region lacks, such as "dns", is added to it, and is in the
// catalog of every later login. Its URL has no version, so its patterns do:
// "GET /v2/zones". Its version document, "GET /{$}", needs no token.
func (r *Region) Handle(service Service, pattern string, handler http.HandlerFunc) {
	defer r.lock()()
	e := r.findEndpoint(service)
	if e == nil {
		e = r.addService(service)
	}
	e.added.HandleFunc(pattern, handler)
}

// addService adds a service whose every call goes to a handler of Region.Handle.
func (r *Region) addService(service Service) *endpoint {
	if service == "" {
		panic("openstacktest: Handle needs a Service")
	}
	e := r.newEndpoint(service, api.Definition{
		Name:            string(service),
		VersionDocument: func(c *api.Call) api.Reply { return c.NotImplemented("this version document") },
	})
	if err := r.cloud.wire.listen(e); err != nil {
		panic(fmt.Sprintf("openstacktest: add the service %q: %v", service, err))
	}
	r.endpoints = append(r.endpoints, e)
	return e
}

func (c *call) hasHandler() bool {
	_, pattern := c.endpoint.added.Handler(c.forHandler())
	return pattern != ""
}

// forHandler returns the request as a handler of Region.Handle sees it.
func (c *call) forHandler() *http.Request {
	req := c.original.Clone(c.original.Context())
	req.URL = &url.URL{Path: c.Path, RawQuery: req.URL.RawQuery}
	req.Body = io.NopCloser(bytes.NewReader(c.Body))
	return req
}

// delegate runs a handler of Region.Handle. The Cloud's lock must be free.
func (c *call) delegate() (answer api.Reply) {
	defer func() {
		if p := recover(); p != nil {
			cloud := c.endpoint.cloud
			cloud.mu.Lock()
			defer cloud.mu.Unlock()
			answer = c.failTest(fmt.Sprintf("openstacktest: the handler of %s %s %s panicked (%v)\n%s",
				c.endpoint.service, c.Method, c.Path, p, debug.Stack()))
		}
	}()
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	c.endpoint.added.ServeHTTP(recorder, c.forHandler())
	maps.Copy(c.ReplyHeader, recorder.Header())
	return api.Reply{Status: recorder.Code, Body: api.Verbatim(recorder.Body.Bytes())}
}
