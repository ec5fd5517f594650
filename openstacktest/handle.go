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
// get 501 and fail the test. What it does implement stays its own, so a handler
// for "POST /servers/{id}/action" gets a resize, and not a reboot.
//
// The pattern is that of [http.ServeMux], for a path as in Request.Path. Tokens
// are checked, faults hit and requests are logged as for any call. The handler
// may use the Region, and may be called concurrently.
func (r *Region) Handle(service Service, pattern string, handler http.HandlerFunc) {
	defer r.lock()()
	r.mustFindEndpoint(service).added.HandleFunc(pattern, handler)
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
