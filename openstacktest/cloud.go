package openstacktest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Options describes a Cloud. The zero value is one region, RegionOne, on loopback.
type Options struct {
	// Regions are the regions, in the order that Cloud.Config gives them.
	Regions []RegionOptions
	// InMemory opens no socket: only Cloud.Transport reaches the Cloud. Such a
	// Cloud works inside a testing/synctest bubble, if it is made there.
	InMemory bool
	// TLS serves HTTPS, with certificates from a private CA.
	TLS bool
	// ClientCertificate implies TLS, and refuses a client that lacks the
	// certificate named in Cloud.Config.
	ClientCertificate bool
	// PageSize is the largest page of a list. Zero means 1,000.
	PageSize int
	// TokenTTL is the lifetime of a token. Zero means one hour.
	TokenTTL time.Duration
	// Latency delays every request.
	Latency time.Duration
	// CreateTime is how long a load balancer stays PENDING_CREATE, and ChangeTime
	// how long PENDING_UPDATE or PENDING_DELETE. Zero means until a client has met
	// that status once, in a read or as a refused write.
	CreateTime, ChangeTime time.Duration
}

// RegionOptions describes one region.
type RegionOptions struct {
	// Name is the name in Cloud.Region and Cloud.Config. It must be unique.
	Name string
	// KeystoneRegion is the name in the catalog. Empty means Name.
	KeystoneRegion string
	// Installation groups regions: those with the same value share a Keystone,
	// with its users, projects and tokens.
	Installation string
	// MaxMicroversion is the newest microversion of Nova, such as "2.38". Empty
	// means 2.100, that of the release 2025.1.
	MaxMicroversion string
	// OctaviaVersion is the newest version of Octavia's API, such as "2.11".
	// Empty means 2.30, that of the release 2025.1.
	OctaviaVersion string
	// Providers are those that Octavia has enabled, the default one first. Empty means
	// "amphora", "amphorav2", "octavia" and "ovn". Any other name behaves as amphora.
	Providers []string
	// NeutronLBaaS adds Neutron-LBaaS v2 to Neutron, as the extension
	// "lbaasv2". Neither it nor Octavia sees the load balancers of the other.
	NeutronLBaaS bool
	// NoOctavia leaves out the LoadBalancing service.
	NoOctavia bool
	// ChosenFloatingIPs lets a project create a floating IP with an address
	// of its choice. By default only an administrator may.
	ChosenFloatingIPs bool
}

// Service is an OpenStack API, under its type in the catalog.
type Service string

// The services of a Cloud.
const (
	Identity      Service = "identity"      // Keystone
	Compute       Service = "compute"       // Nova
	Networking    Service = "network"       // Neutron
	LoadBalancing Service = "load-balancer" // Octavia
	KeyManager    Service = "key-manager"   // Barbican
	Images        Service = "image"         // Glance
	BlockStorage  Service = "block-storage" // Cinder

	// IdentityProvider is the OpenID Connect provider that Keystone trusts. It is in no catalog.
	IdentityProvider Service = "identity-provider"
)

// Cloud is one or more running OpenStack installations.
type Cloud struct {
	opts    Options
	wire    *wire
	regions []*Region

	// mu guards all that changes in the Cloud, its regions and its Keystones.
	// Nothing blocks while holding it, or a fake clock would stand still.
	mu       sync.Mutex
	ids      api.IDs
	faults   []*activeFault
	requests []*Request
	failures []string // what fails the test when it ends
}

// New starts a Cloud on loopback whose regions share one Keystone. The Cloud is
// closed when the test ends, and fails the test if it got a call that it does not know.
func New(t testing.TB, regions ...string) *Cloud {
	t.Helper()
	var opts Options
	for _, name := range regions {
		opts.Regions = append(opts.Regions, RegionOptions{Name: name})
	}
	return NewWithOptions(t, opts)
}

// NewWithOptions is New for any kind of Cloud.
func NewWithOptions(t testing.TB, opts Options) *Cloud {
	t.Helper()
	c, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, message := range c.failures {
			t.Error(message)
		}
	})
	return c
}

// Start starts a Cloud outside a test. The caller must close it.
func Start(opts Options) (*Cloud, error) {
	if opts.PageSize < 0 || opts.TokenTTL < 0 || opts.Latency < 0 || opts.CreateTime < 0 || opts.ChangeTime < 0 {
		return nil, errors.New("openstacktest: PageSize, TokenTTL, Latency, CreateTime and ChangeTime must not be negative")
	}
	opts.PageSize = cmp.Or(opts.PageSize, 1000)
	opts.TokenTTL = cmp.Or(opts.TokenTTL, time.Hour)
	if len(opts.Regions) == 0 {
		opts.Regions = []RegionOptions{{Name: "RegionOne"}}
	}
	w, err := newWire(opts)
	if err != nil {
		return nil, fmt.Errorf("openstacktest: %w", err)
	}
	c := &Cloud{opts: opts, wire: w}
	if err := c.addRegions(); err != nil {
		c.Close()
		return nil, fmt.Errorf("openstacktest: %w", err)
	}
	return c, nil
}

func (c *Cloud) addRegions() error {
	c.mu.Lock() // Each service takes requests from the moment that it has an address.
	defer c.mu.Unlock()
	for _, region := range c.opts.Regions {
		if err := c.addRegion(region); err != nil {
			return fmt.Errorf("region %q: %w", region.Name, err)
		}
	}
	return nil
}

// Close ends all connections and waits for the Cloud to stop. It may be called again.
func (c *Cloud) Close() { c.wire.close() }

// Transport returns an *http.Transport that reaches the Cloud and nothing else.
// It trusts the Cloud's CA and has its client certificate.
func (c *Cloud) Transport() http.RoundTripper { return c.wire.transport }

// Config returns a new Config for all regions, with a login by password.
func (c *Cloud) Config() *config.Config {
	cfg := &config.Config{}
	for _, r := range c.regions {
		region := config.Region{KeystoneRegion: r.opts.KeystoneRegion, Auth: r.Auth(AuthPassword), TLS: c.wire.clientSettings}
		if r.opts.Name != r.opts.KeystoneRegion {
			region.Alias = r.opts.Name
		}
		cfg.Regions = append(cfg.Regions, region)
	}
	return cfg
}

// Region returns the region of that name. It panics if there is none.
func (c *Cloud) Region(name string) *Region {
	i := slices.IndexFunc(c.regions, func(r *Region) bool { return r.opts.Name == name })
	if i < 0 {
		panic(fmt.Sprintf("openstacktest: the cloud has no region %q", name))
	}
	return c.regions[i]
}
