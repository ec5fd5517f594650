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

// Handle answers the calls that match a pattern, in place of the fake. Use it
// for a call that the fake lacks. To change a part of a call that the fake has,
// use [Region.Wrap].
//
// The pattern is that of [http.ServeMux], for a path as in Request.Path, which
// lacks the API version and the project: "GET /limits". Handle panics if no call
// could match the pattern, or if it conflicts with an earlier one.
//
// Faults hit and requests are logged as for any call. The token is checked
// first, except by Keystone and the identity provider. The handler may use the
// Region, and may be called concurrently.
//
// A service that the region lacks, such as "dns", is added to it, and is in the
// catalog of every later login. Its URL has no version, so its patterns do:
// "GET /v2/zones". Its version document, "GET /{$}", needs no token.
func (r *Region) Handle(service Service, pattern string, handler http.HandlerFunc) {
	if service == "" || handler == nil {
		panic("openstacktest: Handle needs a Service and a handler")
	}
	defer r.lock()()
	e := r.findEndpoint(service)
	if e == nil {
		mustBeReachable(service, api.Definition{}, pattern)
		e = r.addService(service)
	}
	mustBeReachable(service, e.Definition, pattern)
	register(&e.handlers, pattern, handler)
	e.hasHandlers = true
}

// Wrap puts a function around the calls that match a pattern. The function may
// change the request, pass it to next, and change the reply. It may also answer
// by itself. next is what would answer without it: the fake, a handler of
// [Region.Handle], or an earlier wrapper.
//
// Patterns, tokens, faults and concurrency are as for Handle, but the patterns
// of wrappers may overlap. The log has the request as the client sent it, and
// the status that the client got. Wrap panics if the region lacks the service.
func (r *Region) Wrap(service Service, pattern string, wrap func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	if wrap == nil {
		panic("openstacktest: Wrap needs a function")
	}
	defer r.lock()()
	e := r.mustFindEndpoint(service)
	mustBeReachable(service, e.Definition, pattern)
	e.wrappers = append(e.wrappers, wrapper{pattern, wrap})
}

// wrapper holds the arguments of Region.Wrap.
type wrapper struct {
	pattern string
	wrap    func(http.ResponseWriter, *http.Request, http.Handler)
}

// around returns next with the wrapper around the calls that match.
func (wr wrapper) around(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	register(mux, wr.pattern, func(w http.ResponseWriter, r *http.Request) { wr.wrap(w, r, next) })
	return withFallback(mux, next)
}

// addService adds a service whose every call goes to a handler of Region.Handle.
func (r *Region) addService(service Service) *endpoint {
	e := r.newEndpoint(service, api.Definition{
		Name:            string(service),
		VersionDocument: func(c *api.Call) api.Reply { return c.NotServed("this version document") },
	})
	if err := r.cloud.wire.listen(e); err != nil {
		panic(fmt.Sprintf("openstacktest: add the service %q: %v", service, err))
	}
	r.endpoints = append(r.endpoints, e)
	return e
}

// testsChain returns the test's wrappers and handlers, with the fake behind them. It is nil if the service has neither.
func (c *call) testsChain() http.Handler {
	e := c.endpoint
	e.cloud.mu.Lock()
	defer e.cloud.mu.Unlock()
	if !e.hasHandlers && len(e.wrappers) == 0 {
		return nil
	}
	chain := withFallback(&e.handlers, http.HandlerFunc(c.serveByFake))
	for _, wr := range e.wrappers {
		chain = wr.around(chain)
	}
	return chain
}

// answerThrough runs the test's code. The Cloud's lock must be free.
func (c *call) answerThrough(chain http.Handler) (answer api.Reply) {
	defer func() {
		if p := recover(); p != nil {
			cloud := c.endpoint.cloud
			cloud.mu.Lock()
			defer cloud.mu.Unlock()
			answer = c.failTest(fmt.Sprintf("openstacktest: the handler of %s %s %s panicked (%v)\n%s",
				c.endpoint.service, c.Method, c.Path, p, debug.Stack()))
		}
	}()
	req := c.original.Clone(c.original.Context())
	req.URL = &url.URL{Path: c.Path, RawQuery: req.URL.RawQuery}
	req.Body = io.NopCloser(bytes.NewReader(c.Body))
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	chain.ServeHTTP(recorder, req)
	maps.Copy(c.ReplyHeader, recorder.Header())
	return api.Reply{Status: recorder.Code, Body: api.Verbatim(recorder.Body.Bytes())}
}

// serveByFake gives the fake's own answer to the call, as the wrappers have left it.
func (c *call) serveByFake(w http.ResponseWriter, r *http.Request) {
	changed := *c
	changed.Method, changed.Path, changed.Query, changed.Header = r.Method, r.URL.Path, r.URL.Query(), r.Header
	changed.NotServed, changed.NotImplemented = changed.notServed, changed.notImplemented
	changed.ReplyHeader, changed.Body = w.Header(), nil
	if r.Body != nil {
		var err error
		if changed.Body, err = io.ReadAll(r.Body); err != nil {
			panic(fmt.Sprintf("read the body that was passed to next: %v", err))
		}
	}
	answer := changed.underLock(c.endpoint.answer)
	w.Header().Del("Content-Type") // A reply without a body has none.
	data := answer.Encode(w.Header())
	w.WriteHeader(answer.Status)
	_, _ = w.Write(data)
}
