package openstacktest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/config"
)

// maxRequestLine is the size, with its line end, at which the services' web server answers 414.
const maxRequestLine = 8192

// endpoint is one service at one address. It does what all services have in
// common: the log, faults, tokens and routing.
type endpoint struct {
	service Service
	name    string // of the project that implements the service
	version string // the path prefix of the API
	// versionAlias, if set, is another prefix of the same API.
	versionAlias string
	// versionInCatalog says whether the catalog's URL ends in version.
	versionInCatalog bool
	// projectInPath says whether a project ID may follow version.
	projectInPath bool

	// unversioned answers a path outside version, without a token.
	unversioned handler
	// versionDocument, if set, answers version itself, without a token.
	versionDocument handler
	// admit, if set, sees each authenticated call first, and may refuse it.
	admit func(*call) (refusal reply, ok bool)
	// malformed is the 404 for a path that no release of the service has.
	malformed reply
	routes    []route
	// added holds the handlers of Region.Handle.
	added http.ServeMux

	keystone *keystone
	region   *Region // nil for Keystone
	origin   string
}

// A handler runs under the Cloud's lock. The body of its reply is encoded after
// that is released, so it must share nothing that is changed in place.
type handler func(*call) reply

// route is a method and a path, in which "*" stands for one segment.
type route struct {
	method, path string
	handle       handler
}

// call is a request on its way to a handler.
type call struct {
	*Request
	endpoint    *endpoint
	original    *http.Request
	header      http.Header
	replyHeader http.Header
	body        []byte

	versioned    bool
	root         string // the URL of the service, without version
	base         string // the URL that Path is relative to
	pathProject  string
	args         []string // what each "*" of the route stands for
	token        *token
	microversion int  // Nova's minor version
	delegated    bool // to a handler of Region.Handle
}

type reply struct {
	status int
	body   any // nil, html, verbatim, or something to encode as JSON
}

type (
	object   = map[string]any
	html     string
	verbatim []byte
)

func ok(body object) reply { return reply{http.StatusOK, body} }

func link(rel, href string) object { return object{"rel": rel, "href": href} }

// The internal interface is the public address with this path before it.
const internalPrefix = "/internal"

func (e *endpoint) catalogURL(kind config.Interface) string {
	u := e.origin
	if kind == config.InterfaceInternal {
		u += internalPrefix
	}
	if e.versionInCatalog {
		u += e.version
	}
	return u
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only once the body is read does the context tell that the client has left.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	cloud := e.keystone.cloud
	c := e.newCall(r, w.Header(), body)
	fault := hold(r.Context(), cloud.opts.Latency, cloud.arrive(c))

	var answer reply
	switch {
	case fault.Down:
	case fault.Status != 0:
		answer = fault.statusReply(w.Header())
	case fault.ProxyNotFound:
		answer = reply{http.StatusNotFound, proxyPage}
	case len(r.Method+" "+r.RequestURI+" "+r.Proto+"\r\n") >= maxRequestLine:
		answer = reply{status: http.StatusRequestURITooLong}
	default:
		answer = e.act(c)
		if c.delegated {
			answer = c.delegate()
		}
	}
	if fault.Down || fault.LoseReply {
		panic(http.ErrAbortHandler)
	}

	data := answer.encode(w.Header())
	if fault.CutBody {
		data = data[:len(data)/2]
	}
	cloud.mu.Lock()
	c.Status, c.ResponseBytes = answer.status, len(data)
	cloud.mu.Unlock()
	w.WriteHeader(answer.status)
	_, _ = w.Write(data) // If that is less than Content-Length, the connection is closed.
}

func (r reply) encode(header http.Header) []byte {
	var data []byte
	switch body := r.body.(type) {
	case nil:
	case verbatim:
		data = body
	case html:
		header.Set("Content-Type", "text/html")
		data = []byte(body)
	default:
		header.Set("Content-Type", "application/json")
		data, _ = json.Marshal(body) // Handlers give plain data.
	}
	header.Set("Content-Length", strconv.Itoa(len(data)))
	return data
}

func (e *endpoint) newCall(r *http.Request, replyHeader http.Header, body []byte) *call {
	c := &call{endpoint: e, original: r, header: r.Header, replyHeader: replyHeader, body: body, root: e.origin, Request: &Request{
		Installation: e.keystone.installation, Service: e.service, Interface: config.InterfacePublic, Kind: KindAPI,
		Method: r.Method, Query: r.URL.Query(), UserAgent: r.UserAgent(), RequestBytes: len(body),
	}}
	if e.region != nil {
		c.Region = e.region.opts.Name
	} else if len(e.keystone.regions) == 1 {
		c.Region = e.keystone.regions[0].opts.Name
	}

	path, internal := cutSegments(r.URL.Path, internalPrefix)
	if internal {
		c.Interface, c.root = config.InterfaceInternal, e.origin+internalPrefix
	}
	version := e.version
	if _, aliased := cutSegments(path, e.versionAlias); aliased && e.versionAlias != "" {
		version = e.versionAlias
	}
	path, c.versioned = cutSegments(path, version)
	c.base = c.root + version
	first, _, _ := strings.Cut(path[1:], "/")
	if c.versioned && e.projectInPath && first != "" && strings.Trim(first, "0123456789abcdef-") == "" {
		path, _ = cutSegments(path, "/"+first)
		c.pathProject, c.base = first, c.base+"/"+first
	}
	c.Path = path

	if path == "/" {
		c.Kind = KindDiscovery
	} else if e.service == Identity && first == "auth" {
		c.Kind = KindLogin
	}
	return c
}

// cutSegments removes whole leading segments. What is left starts with a slash.
func cutSegments(path, prefix string) (string, bool) {
	if path == prefix || path == "" {
		return "/", path == prefix
	}
	if strings.HasPrefix(path, prefix+"/") {
		return path[len(prefix):], true
	}
	return path, false
}

// arrive logs a call, and returns the faults that hit it.
func (c *Cloud) arrive(call *call) []*activeFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, call.Request)
	var faults []*activeFault
	for _, f := range c.faults {
		if f.hits(call.endpoint, call.Request) {
			faults = append(faults, f)
		}
	}
	return faults
}

func (e *endpoint) act(c *call) (answer reply) {
	e.keystone.cloud.mu.Lock()
	defer e.keystone.cloud.mu.Unlock()
	defer func() {
		// The HTTP server would make a panic look like an outage.
		if p := recover(); p != nil {
			answer = c.failTest(fmt.Sprintf("openstacktest panicked on %s %s %s (%v)\n%s", c.Service, c.Method, c.Path, p, debug.Stack()))
		}
	}()
	c.replyHeader.Set("X-Openstack-Request-Id", "req-"+uuid.NewString())
	if e.region != nil {
		e.region.balancers.settle()
		e.region.nova.settle()
	}

	switch {
	case !c.versioned:
		return e.unversioned(c)
	case c.Path == "/" && c.pathProject == "" && e.versionDocument != nil:
		return e.versionDocument(c)
	}
	c.token = e.keystone.validToken(c.header.Get("X-Auth-Token"))
	if c.token == nil && e.service != Identity {
		return e.keystone.unauthorized(c)
	}
	if e.admit != nil {
		if refusal, ok := e.admit(c); !ok {
			return refusal
		}
	}
	for _, r := range e.routes {
		if args, ok := r.match(c.Method, c.Path); ok {
			c.args = args
			return r.handle(c)
		}
	}
	if _, doubled := cutSegments(c.Path, e.version); doubled {
		return e.malformed
	}
	return c.unknown("this call")
}

func (r route) match(method, path string) (args []string, ok bool) {
	ok = method == r.method && slices.EqualFunc(strings.Split(r.path, "/"), strings.Split(path, "/"), func(want, got string) bool {
		if want == "*" && got != "" {
			args = append(args, got)
			return true
		}
		return want == got
	})
	return args, ok
}

// unknown refuses what the real service may well do. A 404 could pass for an
// answer, so it is 501, and the test fails, unless that has a handler for it.
func (c *call) unknown(what string) reply {
	if _, pattern := c.endpoint.added.Handler(c.forHandler()); pattern != "" {
		c.delegated = true
		return reply{status: http.StatusNotImplemented}
	}
	return c.failTest(fmt.Sprintf("openstacktest does not implement %s: %s %s %s; answer it with Region.Handle", what, c.Service, c.Method, c.Path))
}

func (c *call) failTest(message string) reply {
	cloud := c.endpoint.keystone.cloud
	if !slices.Contains(cloud.unknown, message) {
		cloud.unknown = append(cloud.unknown, message)
	}
	return identityError(http.StatusNotImplemented, message)
}

// last returns the value of a parameter that cannot be repeated.
func (c *call) last(key string) string {
	if values := c.Query[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// pageURL returns the URL of this call with other paging parameters.
func (c *call) pageURL(edit func(url.Values)) string {
	query := cloneQuery(c.Query)
	edit(query)
	return c.base + c.Path + "?" + query.Encode()
}
