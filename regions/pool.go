package regions

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/version"
)

// Options changes how a Pool talks to OpenStack. The zero value works.
type Options struct {
	// UserAgent goes before our own name and version in the User-Agent header.
	UserAgent []string
	// Transport carries the requests. Nil means one of our own, which honours
	// the proxy variables. For a region with TLS settings it must be an
	// *http.Transport, which is cloned to apply them.
	Transport http.RoundTripper
	// WrapTransport wraps the transport after a region's TLS settings have been
	// applied, for wire logs and tracing. It is called for each login's transport,
	// and again when Reload changes one. Timeouts, retries and rate limits still
	// apply. The wrapper sees tokens and passwords in clear.
	WrapTransport func(http.RoundTripper) http.RoundTripper
	// Login gets a region's token in a way of the program's own. It is called at
	// the region's first request, before the token ends, and when a service refuses it.
	// To leave a region to the credentials of its config, return the zero Token and no error.
	//
	// Each region then logs in by itself, so the function must be safe for concurrent use. A call
	// that takes longer than read-timeout counts as failed, and holds up no other region. Wrap
	// [ErrLoginRefused] to be asked less often. A token for another project than the
	// first one is never used. The error's text is logged, so keep secrets out of it.
	Login func(context.Context, LoginRequest) (Token, error)
	// Observe is called after each request that was sent, retries and logins
	// included. It must be quick, and safe for concurrent use.
	Observe func(context.Context, Request)
}

// Request describes one HTTP request to OpenStack, for metrics and tracing.
type Request struct {
	// Region is the region's name. A login that regions share counts for the first.
	Region string
	// Service is the service type, such as "compute" or "identity". It is "oidc" for an OpenID Connect provider.
	Service string
	// Method and Path are the request's. Path holds IDs, so it does not suit a label.
	Method, Path string
	// Retry is true if the request repeats one that failed.
	Retry bool
	// Status is zero if no whole reply came, and Err then says why.
	Status   int
	Err      error
	Duration time.Duration
	// Down is true if the service itself gave no answer, or asked for a pause.
	// It is false for a request whose caller left, for a reply that is too large,
	// and for a read that timed out while the service answered others.
	Down bool
}

// Pool is a fixed set of regions. It is safe for concurrent use. Make one with
// [New], [FromProvider] or a [Cache].
type Pool struct {
	version atomic.Pointer[configVersion]
	regions []*Region
	// startedWithoutBalancers is true if every region had load balancers turned off.
	startedWithoutBalancers bool

	// reloading admits one Reload, and guards unknownKeys and candidates.
	reloading chan struct{}
	// unknownKeys are those of the last config that was taken.
	unknownKeys []string
	// candidates are the logins that the last Reload could not take. They keep their back-off.
	candidates map[fingerprint]*session
}

// configVersion is the config between two changes. Its logins are those that the pool was made with.
type configVersion struct {
	// get is a function, since fmt follows a pointer under some verbs and would show secrets.
	get func() config.Config
	// replaced is closed when a later version is in use.
	replaced chan struct{}
}

func newConfigVersion(cfg config.Config) *configVersion {
	cfg.Regions = slices.Clone(cfg.Regions)
	return &configVersion{get: func() config.Config { return cfg }, replaced: make(chan struct{})}
}

// New returns a pool of the regions of cfg. It validates cfg and reads the
// certificate files that it names, but does no network I/O. The pool keeps the
// maps, slices and pointers within each region, so those must not be changed.
func New(cfg *config.Config, opts Options) (*Pool, error) {
	if err := validate(cfg); err != nil {
		return nil, err
	}
	opts.UserAgent = append(slices.Clone(opts.UserAgent), "regionstack/"+version.String())

	pool := &Pool{reloading: make(chan struct{}, 1), startedWithoutBalancers: !hasBalancers(*cfg), unknownKeys: cfg.UnknownKeys}
	pool.version.Store(newConfigVersion(*cfg))
	sessions := map[fingerprint]*session{}
	var faults error
	for _, settings := range cfg.Regions {
		if len(cfg.Regions) > 1 {
			settings.Instances.ProviderIDFormat = cmp.Or(settings.Instances.ProviderIDFormat, config.ProviderIDRegional)
		}
		r := newRegion(settings, opts)
		who := r.identityIn(*cfg, settings)
		sum := who.fingerprint()
		if sessions[sum] == nil {
			var err error
			sessions[sum], err = r.newSession(who)
			faults = multierr.Append(faults, r.wrap(err))
		}
		r.session.Store(sessions[sum])
		pool.regions = append(pool.regions, r)
	}
	if faults != nil {
		return nil, faults
	}
	return pool, nil
}

// Config returns the settings that the pool uses now: those that it was made
// from, with what Reload has applied. Its maps and slices must not be changed.
func (p *Pool) Config() config.Config {
	cfg := p.version.Load().get()
	cfg.Regions = slices.Clone(cfg.Regions)
	for i, r := range p.regions {
		who := r.session.Load().who()
		cfg.Regions[i].Auth, cfg.Regions[i].TLS = who.auth, who.tls
	}
	return cfg
}

// SettingsChanged returns a channel that is closed when Reload next applies settings
// other than logins. To miss no change, call it before Config.
func (p *Pool) SettingsChanged() <-chan struct{} { return p.version.Load().replaced }

// All returns the regions in the order of the config, so the default one first.
func (p *Pool) All() []*Region { return slices.Clone(p.regions) }

// Default returns the default region.
func (p *Pool) Default() *Region { return p.regions[0] }

// Region returns the region with exactly this name, or ErrUnknownRegion.
func (p *Pool) Region(name string) (*Region, error) {
	for _, r := range p.regions {
		if r.Name() == name {
			return r, nil
		}
	}
	return nil, p.unknown(name)
}

// Matching returns the regions that the region in a provider ID or a Node's
// label may stand for: those whose name or Keystone region it is, and all if it
// is empty. If there is none, the error is ErrUnknownRegion.
func (p *Pool) Matching(name string) ([]*Region, error) {
	matches := slices.DeleteFunc(p.All(), func(r *Region) bool {
		return name != "" && name != r.Name() && name != r.settings.Load().KeystoneRegion
	})
	if len(matches) == 0 {
		return nil, p.unknown(name)
	}
	return matches, nil
}

func (p *Pool) unknown(name string) error {
	return fmt.Errorf("%w %q: the config has %q", ErrUnknownRegion, name, names(p.regions))
}

func names(regions []*Region) []string {
	list := make([]string, len(regions))
	for i, r := range regions {
		list[i] = r.Name()
	}
	return list
}
