package regionstack

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/internal/routes"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

// ProviderName is the value of --cloud-provider.
const ProviderName = "openstack"

// Options changes how a Cloud works. The zero value works.
type Options struct {
	// Regions says how to talk to OpenStack.
	Regions regions.Options
	// Instances is passed on to the Cloud's InstancesV2.
	Instances instances.Options
	// LoadBalancer is passed on to the Cloud's LoadBalancer. Its field Instances is set to the Cloud's own.
	LoadBalancer loadbalancer.Options
}

// Cloud implements cloudprovider.Interface. Its accessors do no I/O, and do not
// depend on the health of any region. Make one with [New].
//
// With load-balancer-class in the config, it offers the framework none of its interfaces. So the node,
// route and service controllers do not start, and Initialize serves the Services of that class.
type Cloud struct {
	pool      *regions.Pool
	instances *instances.Instances
	balancers *loadbalancer.LoadBalancer
	routes    *routes.Routes // nil without a router

	requests *metrics.Requests
	reloads  *metrics.Reloads
}

var (
	_ cloudprovider.Interface    = (*Cloud)(nil)
	_ cloudprovider.InformerUser = (*Cloud)(nil)
)

// New returns the cloud that cfg describes. It does no network I/O, so it
// succeeds with any number of regions down.
func New(cfg *config.Config, opts Options) (*Cloud, error) {
	requests, observe := metrics.NewRequests(), opts.Regions.Observe
	opts.Regions.Observe = func(ctx context.Context, r regions.Request) {
		requests.Observe(r)
		if observe != nil {
			observe(ctx, r)
		}
	}
	pool, err := regions.New(cfg, opts.Regions)
	if err != nil {
		return nil, err
	}
	nodes := instances.New(pool, opts.Instances)
	opts.LoadBalancer.Instances = nodes
	c := &Cloud{
		pool:      pool,
		instances: nodes,
		balancers: loadbalancer.New(pool, opts.LoadBalancer),
		requests:  requests,
		reloads:   metrics.NewReloads(),
	}
	if pool.Default().Config().Route.RouterID != "" && !c.hasClass() {
		c.routes = routes.New(pool)
	}
	return c, nil
}

func (c *Cloud) hasClass() bool { return c.pool.Config().LoadBalancerClass != "" }

// Regions returns the cloud's clients, for calls of one's own.
func (c *Cloud) Regions() *regions.Pool { return c.pool }

// Metrics returns all the cloud's metrics, for the caller to register. They are listed in docs/operations.md.
func (c *Cloud) Metrics() prometheus.Collector {
	return metrics.Set{metrics.BuildInfo(), c.requests, c.reloads, c.instances.Metrics(), c.balancers.Metrics()}
}

// Initialize takes Kubernetes clients, and runs the work queues of the load balancers until stop is closed.
func (c *Cloud) Initialize(clients cloudprovider.ControllerClientBuilder, stop <-chan struct{}) {
	// Each part has its own client, so that labelling many Nodes does not use up the rate limit of a failover.
	if !c.hasClass() {
		c.instances.SetClient(clients.ClientOrDie("cloud-controller-manager"))
	}
	if _, enabled := c.LoadBalancer(); enabled || c.hasClass() {
		c.balancers.SetClient(clients.ClientOrDie("cloud-controller-manager"))
		c.balancers.Start(wait.ContextForChannel(stop))
	}
}

// SetInformers implements cloudprovider.InformerUser.
func (c *Cloud) SetInformers(factory informers.SharedInformerFactory) {
	c.instances.SetInformers(factory)
	c.balancers.SetInformers(factory)
	if c.routes != nil {
		c.routes.SetInformers(factory)
	}
}

// InstancesV2 returns an [*instances.Instances].
func (c *Cloud) InstancesV2() (cloudprovider.InstancesV2, bool) {
	if c.hasClass() {
		return nil, false
	}
	return c.instances, true
}

// LoadBalancer returns a [*loadbalancer.LoadBalancer], unless every region has load balancers turned off.
func (c *Cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) {
	for _, r := range c.pool.All() {
		if ptr.Deref(r.Config().LoadBalancer.Enabled, true) && !c.hasClass() {
			return c.balancers, true
		}
	}
	return nil, false
}

// Routes returns the pod routes on the router of [Route] router-id, if that key
// is set. Its methods fail until the Nodes of SetInformers have synced.
func (c *Cloud) Routes() (cloudprovider.Routes, bool) {
	if c.routes == nil {
		return nil, false
	}
	return c.routes, true
}

// Instances is not supported: InstancesV2 replaces it.
func (c *Cloud) Instances() (cloudprovider.Instances, bool) { return nil, false }

// Zones is not supported: InstancesV2 replaces it.
func (c *Cloud) Zones() (cloudprovider.Zones, bool) { return nil, false }

// Clusters is not supported.
func (c *Cloud) Clusters() (cloudprovider.Clusters, bool) { return nil, false }

// ProviderName returns [ProviderName].
func (c *Cloud) ProviderName() string { return ProviderName }

// HasClusterID returns true: nothing needs to be tagged by hand.
func (c *Cloud) HasClusterID() bool { return true }
