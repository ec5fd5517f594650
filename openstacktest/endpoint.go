package openstacktest

import (
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/keystone"
)

// maxRequestLine is the size, with its line end, at which the services' web server answers 414.
const maxRequestLine = 8192

// The internal interface is the public address with this path before it.
const internalPrefix = "/internal"

// endpoint is one service at one address. It does what all services have in
// common: the log, faults, tokens and routing.
type endpoint struct {
	api.Definition
	service Service
	// handlers are those of Region.Handle, and wrappers those of Region.Wrap, oldest first.
	handlers    http.ServeMux
	hasHandlers bool
	wrappers    []wrapper

	cloud        *Cloud
	installation *installation
	region       *Region // nil if the service belongs to the installation
	origin       string
}

// call is a request on its way through an endpoint.
type call struct {
	api.Call
	endpoint *endpoint
	original *http.Request
	logEntry *Request

	isVersioned bool
}

func (e *endpoint) catalogURL(kind config.Interface) string {
	u := e.origin
	if kind == config.InterfaceInternal {
		u += internalPrefix
	}
	if e.VersionInCatalog {
		u += e.Version
	}
	return u
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only once the body is read does the context tell that the client has left.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	c := e.newCall(r, w.Header(), body)
	fault := waitOutFaults(r.Context(), e.cloud.opts.Latency, e.cloud.logCall(c))

	var answer api.Reply
	switch {
	case fault.Down:
	case fault.Status != 0:
		answer = fault.statusReply(w.Header())
	case fault.ProxyNotFound:
		answer = api.Reply{Status: http.StatusNotFound, Body: proxyPage}
	case len(r.Method+" "+r.RequestURI+" "+r.Proto+"\r\n") >= maxRequestLine:
		answer = api.Reply{Status: http.StatusRequestURITooLong}
	case e.MaxBody > 0 && len(body) > e.MaxBody:
		answer = api.Reply{Status: http.StatusRequestEntityTooLarge, Body: api.Object{
			"message": fmt.Sprintf("Request is too large. Larger than max_request_body_size (%d).", e.MaxBody),
			"code":    "413 Request Entity Too Large", "title": "Request Entity Too Large",
		}}
	default:
		answer = c.serve()
	}
	if fault.Down || fault.LoseReply {
		panic(http.ErrAbortHandler)
	}

	data := answer.Encode(w.Header())
	if fault.CutBody {
		data = data[:len(data)/2]
	}
	e.cloud.mu.Lock()
	c.logEntry.Status, c.logEntry.ResponseBytes = answer.Status, len(data)
	e.cloud.mu.Unlock()
	w.WriteHeader(answer.Status)
	_, _ = w.Write(data) // If that is less than Content-Length, the connection is closed.
}

func (e *endpoint) newCall(r *http.Request, replyHeader http.Header, body []byte) *call {
	c := &call{endpoint: e, original: r}
	c.Call = api.Call{
		Method: r.Method, Query: r.URL.Query(), Header: r.Header, ReplyHeader: replyHeader, Body: body,
		Root: e.origin, NotServed: c.notServed, NotImplemented: c.notImplemented,
	}
	path, isInternal := api.CutSegments(r.URL.Path, internalPrefix)
	if isInternal {
		c.Root += internalPrefix
	}
	version := e.Version
	if _, aliased := api.CutSegments(path, e.VersionAlias); aliased && e.VersionAlias != "" {
		version = e.VersionAlias
	}
	c.Path, c.isVersioned = api.CutSegments(path, version)
	c.Base = c.Root + version

	first, _, _ := strings.Cut(c.Path[1:], "/")
	if c.isVersioned && e.ProjectInPath && looksLikeProject(first) {
		c.Path, _ = api.CutSegments(c.Path, "/"+first)
		c.PathProject, c.Base = first, c.Base+"/"+first
	}
	c.logEntry = c.newLogEntry(isInternal)
	return c
}

func looksLikeProject(segment string) bool {
	return segment != "" && strings.Trim(segment, "0123456789abcdef-") == ""
}

// serve answers a call that no fault has stopped.
func (c *call) serve() api.Reply {
	chain := c.testsChain()
	if chain == nil {
		return c.underLock(c.endpoint.answer)
	}
	if refusal := c.underLock(c.endpoint.admit); refusal.IsError() {
		return refusal
	}
	return c.answerThrough(chain)
}

// underLock brings the region up to date and runs a step of the fake, under the Cloud's lock.
func (c *call) underLock(step func(*call) api.Reply) (answer api.Reply) {
	e := c.endpoint
	e.cloud.mu.Lock()
	defer e.cloud.mu.Unlock()
	defer func() {
		// The HTTP server would make a panic look like an outage.
		if p := recover(); p != nil {
			answer = c.failTest(fmt.Sprintf("openstacktest panicked on %s %s %s (%v)\n%s", e.service, c.Method, c.Path, p, debug.Stack()))
		}
	}()
	c.ReplyHeader.Set("X-Openstack-Request-Id", "req-"+uuid.NewString())
	if e.region != nil {
		e.region.octavia.FinishDueChanges()
		e.region.finishDueTasks()
	}
	return step(c)
}

func (c *call) isForVersionDocument() bool {
	return c.Path == "/" && c.PathProject == "" && c.endpoint.VersionDocument != nil
}

// admit checks the token, and what else the service checks in every call.
func (e *endpoint) admit(c *call) api.Reply {
	switch {
	case !c.isVersioned, c.isForVersionDocument():
	case !e.NeedsNoToken && !e.installation.keystone.Authenticate(&c.Call):
		return e.installation.keystone.Unauthorized(&c.Call)
	case e.CheckCall != nil:
		return e.CheckCall(&c.Call)
	}
	return api.Reply{}
}

// answer is the fake's own answer to a call.
func (e *endpoint) answer(c *call) api.Reply {
	switch refusal := e.admit(c); {
	case refusal.IsError():
		return refusal
	case !c.isVersioned:
		return e.Unversioned(&c.Call)
	case c.isForVersionDocument():
		return e.VersionDocument(&c.Call)
	}
	for _, r := range e.Routes {
		if args, ok := r.Match(c.Method, c.Path); ok {
			c.Args = args
			return r.Handle(&c.Call)
		}
	}
	if _, isDoubled := api.CutSegments(c.Path, e.Version); isDoubled && e.Version != "" {
		return e.NoSuchPath
	}
	return c.notServed("this call")
}

func (c *call) notServed(what string) api.Reply {
	return c.failForLack(what, "answer it with Region.Handle")
}

func (c *call) notImplemented(what string) api.Reply {
	return c.failForLack(what, "use Region.Wrap to take that out of the request, or to answer such requests yourself")
}

func (c *call) failForLack(what, advice string) api.Reply {
	return c.failTest(fmt.Sprintf("openstacktest does not implement %s: %s %s %s; %s", what, c.endpoint.service, c.Method, c.Path, advice))
}

func (c *call) failTest(message string) api.Reply {
	cloud := c.endpoint.cloud
	if !slices.Contains(cloud.failures, message) {
		cloud.failures = append(cloud.failures, message)
	}
	return keystone.Error(http.StatusNotImplemented, message)
}
