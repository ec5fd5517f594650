package openstacktest

import (
	"net/url"
	"strings"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/oidc"
)

// Request is one entry of the request log. It holds no token and no body.
type Request struct {
	// Region is the region's name. It is empty for a Keystone that several regions share.
	Region string
	// Installation is as in RegionOptions.
	Installation string
	Service      Service
	// Interface says which of the catalog's URLs was used.
	Interface config.Interface
	Kind      RequestKind

	Method string
	// Path lacks the API version and the project: "/servers/detail".
	Path      string
	Query     url.Values
	UserAgent string

	// Status is zero while there is no reply, and stays so if none is sent.
	Status int
	// RequestBytes and ResponseBytes are the sizes of the bodies.
	RequestBytes, ResponseBytes int
}

// RequestKind tells a client's work from its preparations.
type RequestKind string

// The kinds of request.
const (
	KindAPI       RequestKind = "api"       // any call that is of no other kind
	KindLogin     RequestKind = "login"     // a call to Keystone's /auth or its federated login, or for a token of the IdentityProvider
	KindDiscovery RequestKind = "discovery" // a version document, or the IdentityProvider's discovery document
)

// String returns the request on one line.
func (r Request) String() string {
	target := url.URL{Path: r.Path, RawQuery: r.Query.Encode()}
	return r.Region + " " + string(r.Service) + " " + r.Method + " " + target.String()
}

// Requests returns the requests since the start or ResetRequests, in order of
// arrival. Those that a Fault hit are among them.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	log := make([]Request, len(c.requests))
	for i, r := range c.requests {
		log[i] = *r
		log[i].Query = api.CloneQuery(r.Query)
	}
	return log
}

// ResetRequests empties the request log.
func (c *Cloud) ResetRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = nil
}

func (c *call) newLogEntry(isInternal bool) *Request {
	e := c.endpoint
	entry := &Request{
		Installation: e.installation.name, Service: e.service, Interface: config.InterfacePublic, Kind: c.kind(),
		Method: c.Method, Path: c.Path, Query: c.Query, UserAgent: c.original.UserAgent(), RequestBytes: len(c.Body),
	}
	if e.service == IdentityProvider {
		entry.Query = nil // A careless client may have put a secret there.
	}
	if isInternal {
		entry.Interface = config.InterfaceInternal
	}
	return entry
}

// regionName is empty for a service that several regions share.
func (e *endpoint) regionName() string {
	switch {
	case e.region != nil:
		return e.region.opts.Name
	case len(e.installation.regions) == 1:
		return e.installation.regions[0].opts.Name
	}
	return ""
}

func (c *call) kind() RequestKind {
	_, isUnderAuth := api.CutSegments(c.Path, "/auth")
	isFederatedLogin := strings.HasPrefix(c.Path, "/OS-FEDERATION/") && strings.HasSuffix(c.Path, "/auth")
	switch service := c.endpoint.service; {
	case c.Path == "/", service == IdentityProvider && c.Path == oidc.DiscoveryPath:
		return KindDiscovery
	case service == Identity && (isUnderAuth || isFederatedLogin), service == IdentityProvider && c.Path == oidc.TokenPath:
		return KindLogin
	}
	return KindAPI
}

// logCall adds a call to the log, and returns the faults that hit it.
func (c *Cloud) logCall(call *call) []*activeFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.logEntry.Region = call.endpoint.regionName()
	c.requests = append(c.requests, call.logEntry)
	var faults []*activeFault
	for _, f := range c.faults {
		if f.hits(call.endpoint, call.logEntry) {
			faults = append(faults, f)
		}
	}
	return faults
}
