package regions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/transport"
	"github.com/regionstack/regionstack/providerid"
)

// Region gives the clients of one region of a [Pool]. It is safe for concurrent use.
type Region struct {
	// settings lacks Auth and TLS, which are the session's.
	settings atomic.Pointer[config.Region]
	opts     Options
	session  atomic.Pointer[session]
	health   healthRecord

	mu       sync.Mutex
	services map[serviceKey]*service
	// chosen is the Keystone region that was taken for want of a named one, and chooser picks it.
	chosen  string
	chooser Chooser
}

type serviceKey struct{ kind, url string }

func newRegion(settings config.Region, opts Options) *Region {
	r := &Region{opts: opts, services: map[serviceKey]*service{}}
	r.useSettings(settings)
	return r
}

func (r *Region) useSettings(settings config.Region) {
	settings.ReadTimeout = cmp.Or(settings.ReadTimeout, 10*time.Second)
	settings.RequestTimeout = cmp.Or(settings.RequestTimeout, time.Minute)
	settings.Instances.ProviderIDFormat = cmp.Or(settings.Instances.ProviderIDFormat, config.ProviderIDLegacy)
	settings.Auth, settings.TLS = config.Auth{}, config.TLS{}
	r.settings.Store(&settings)
}

// Name returns our one name for the region. It is empty for a lone region that
// the config does not name.
func (r *Region) Name() string { return r.settings.Load().Name() }

// String returns the name.
func (r *Region) String() string { return r.Name() }

// Config returns the region's settings, with the default timeouts and provider
// ID format filled in. Its maps and slices must not be changed.
func (r *Region) Config() config.Region {
	settings, who := *r.settings.Load(), r.session.Load().who()
	settings.Auth, settings.TLS = who.auth, who.tls
	return settings
}

// ProviderID returns the ID that a new Node on this server gets, in the
// region's provider-id-format. If that is unset, the form is legacy in a pool of
// one region, and regional with several: a pool does not see the existing Nodes.
func (r *Region) ProviderID(serverID string) (providerid.ID, error) {
	switch r.settings.Load().Instances.ProviderIDFormat {
	case config.ProviderIDRegional:
		return providerid.New(r.Name(), serverID)
	case config.ProviderIDKeystone:
		return providerid.New(r.settings.Load().KeystoneRegion, serverID)
	default:
		return providerid.New("", serverID)
	}
}

// ProjectID returns the project of the login. It never changes, so after the
// first login the answer needs no request, and comes even if ctx has ended.
func (r *Region) ProjectID(ctx context.Context) (string, error) {
	if known := r.session.Load().last(); known != nil {
		return known.project, nil
	}
	tok, err := r.session.Load().token(ctx)
	if err != nil {
		return "", r.wrap(err)
	}
	return tok.project, nil
}

// Compute returns a client for Nova. See [Region.Service].
func (r *Region) Compute(ctx context.Context) (*gophercloud.ServiceClient, error) {
	return r.Service(ctx, "compute")
}

// Network returns a client for Neutron. See [Region.Service].
func (r *Region) Network(ctx context.Context) (*gophercloud.ServiceClient, error) {
	return r.Service(ctx, "network")
}

// Service returns a client for a service type of the catalog, or ErrNoEndpoint.
// It logs in if need be, and is cheap otherwise. The client is the caller's
// own, so its Microversion may be set, and it stays valid as tokens come and go.
//
// Replies are read into memory, up to 32 MiB, so it does not suit downloads.
func (r *Region) Service(ctx context.Context, serviceType string) (*gophercloud.ServiceClient, error) {
	svc, err := r.service(ctx, gophercloud.EndpointOpts{Type: serviceType})
	if err != nil {
		return nil, r.wrap(err)
	}
	return &gophercloud.ServiceClient{
		ProviderClient: r.newProvider(svc),
		Endpoint:       svc.url,
		ResourceBase:   versioned(svc.kind, svc.url),
		Type:           svc.kind,
	}, nil
}

// Provider returns a logged-in client for code that makes its own service
// clients, as with openstack.NewBlockStorageV3. Those get this region's
// endpoints unless they ask for another's, and behave like those of Service.
// The config's endpoint overrides win, and so does its interface over "public",
// which gophercloud asks for by default.
//
// Each request gets the current token as it is sent, so the client holds none:
// its Token is empty. Its GetAuthResult has the login's project, user and catalog.
func (r *Region) Provider(ctx context.Context) (*gophercloud.ProviderClient, error) {
	tok, err := r.session.Load().token(ctx)
	if err != nil {
		return nil, r.wrap(err)
	}
	identity := r.serviceAt("identity", identityURL(r.Config().Auth.URL))
	provider := r.newProvider(roundTripFunc(r.route))
	provider.IdentityBase, provider.IdentityEndpoint = identity.root.String(), identity.url
	provider.EndpointLocator = func(want gophercloud.EndpointOpts) (string, error) {
		if want.Availability == gophercloud.AvailabilityPublic {
			want.Availability = "" // gophercloud's default, not the caller's choice.
		}
		// The locator may be called long after ctx has ended.
		svc, err := r.service(context.WithoutCancel(ctx), want)
		if err != nil {
			return "", r.wrap(err)
		}
		return svc.url, nil
	}
	return provider, provider.SetTokenAndAuthResult(tok.result)
}

func (r *Region) newProvider(via http.RoundTripper) *gophercloud.ProviderClient {
	provider := &gophercloud.ProviderClient{HTTPClient: http.Client{Transport: via}}
	provider.UseTokenLock()
	provider.UserAgent.Prepend(slices.Clip(r.opts.UserAgent)...)
	return provider
}

// route gives a request to the service whose root is the longest prefix of its URL.
func (r *Region) route(req *http.Request) (*http.Response, error) {
	var best *service
	r.mu.Lock()
	for _, svc := range r.services {
		if transport.SameOrigin(req.URL, svc.root) && strings.HasPrefix(req.URL.Path+"/", svc.root.Path) &&
			(best == nil || len(svc.root.Path) > len(best.root.Path)) {
			best = svc
		}
	}
	r.mu.Unlock()
	if best == nil {
		return nil, transport.NotSent(req, r.wrap(fmt.Errorf("refusing to send credentials to %s: it is no endpoint of the region", req.URL.Host)))
	}
	return best.RoundTrip(req)
}

func (r *Region) service(ctx context.Context, want gophercloud.EndpointOpts) (*service, error) {
	login := r.session.Load()
	tok, err := login.token(ctx)
	if err != nil {
		return nil, err
	}
	address, err := r.findEndpoint(ctx, tok, want)
	if errors.Is(err, ErrNoEndpoint) && time.Since(tok.obtained) >= catalogRefresh {
		if tok, err = login.replace(ctx, tok); err == nil {
			address, err = r.findEndpoint(ctx, tok, want)
		}
	}
	if err != nil {
		return nil, err
	}
	return r.serviceAt(want.Type, address), nil
}

func (r *Region) serviceAt(kind string, address *url.URL) *service {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := serviceKey{kind, gophercloud.NormalizeURL(address.String())}
	if r.services[key] == nil {
		root := rootOf(address)
		r.services[key] = &service{
			serviceKey: key, root: root, session: &r.session,
			next: r.newTransport(kind, root, roundTripFunc(func(req *http.Request) (*http.Response, error) {
				return r.session.Load().base.RoundTrip(req)
			})),
		}
	}
	return r.services[key]
}

func (r *Region) newTransport(kind string, root *url.URL, base http.RoundTripper) *transport.Transport {
	opts := transport.Options{
		Region: r.Name(), Service: kind, Root: root, Base: base, Limits: r.limits,
	}
	opts.Observe = func(ctx context.Context, a transport.Attempt) {
		r.health.note(kind, a)
		if r.opts.Observe != nil {
			r.opts.Observe(ctx, Request{
				Region: r.Name(), Service: kind, Method: a.Request.Method, Path: a.Request.URL.Path,
				Retry: a.Retry, Status: a.Status, Err: a.Err, Duration: a.Duration, Down: a.Down,
			})
		}
	}
	return transport.New(opts)
}

func (r *Region) limits() transport.Limits {
	settings := r.settings.Load()
	qps := settings.RateLimit.QPS
	return transport.Limits{
		ReadTimeout: settings.ReadTimeout, RequestTimeout: settings.RequestTimeout,
		QPS: qps, Burst: cmp.Or(settings.RateLimit.Burst, int(math.Ceil(qps))),
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
