// Package routes keeps a route to each Node's pods on one Neutron router, and an
// allowed address pair for them on the Node's port.
//
// A route is made before its pair and removed after it. So a pair can always be
// found from its route, wherever the process stops; and a route that lacks its
// pair is left out of the list, which makes the controller create it again.
package routes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/regions"
)

const (
	topologyTTL = time.Minute
	// maxWriters is far below the controller's 200, which would all meet at one row of Neutron's database.
	maxWriters = 8
)

// Routes implements cloudprovider.Routes.
type Routes struct {
	pool     *regions.Pool
	routerID string
	nodes    atomic.Pointer[nodeSource]
	topology *cache.Map[topology]
	writers  *semaphore.Weighted
	locks    keylock.Set

	mu sync.Mutex
	// shapes only grows, so that the last Node of a subnet takes its route along.
	shapes map[shape]bool
}

var _ cloudprovider.Routes = (*Routes)(nil)

type nodeSource struct {
	corelisters.NodeLister
	synced func() bool
}

// New returns the routes on the router of the pool's default region. It does no I/O.
func New(pool *regions.Pool) *Routes {
	return &Routes{
		pool: pool, routerID: pool.Default().Config().Route.RouterID, topology: cache.New[topology](topologyTTL),
		writers: semaphore.NewWeighted(maxWriters), shapes: map[shape]bool{},
	}
}

// SetInformers supplies the Nodes. All other methods fail until they have synced.
func (r *Routes) SetInformers(factory informers.SharedInformerFactory) {
	nodes := factory.Core().V1().Nodes()
	r.nodes.Store(&nodeSource{nodes.Lister(), nodes.Informer().HasSynced})
}

// ListRoutes returns the routes that serve a Node, and the stale ones as
// blackholes. It leaves out all others: the controller would delete them.
func (r *Routes) ListRoutes(ctx context.Context, _ string) ([]*cloudprovider.Route, error) {
	listed, err := r.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("router %s: %w", r.routerID, err)
	}
	return listed, nil
}

func (r *Routes) list(ctx context.Context) ([]*cloudprovider.Route, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	routes, err := s.routes(ctx)
	if err != nil {
		return nil, err
	}
	var hops []netip.Addr
	for _, rt := range routes {
		if s.pairs && rt.via.IsValid() && s.claims[rt.to].via == rt.via {
			hops = append(hops, rt.via)
		}
	}
	ports, err := s.network.PortsAt(ctx, hops)
	if err != nil {
		return nil, err
	}
	return s.describe(routes, ports), nil
}

// describe puts the blackholes first: the controller finishes its deletions
// before it creates only if the first route has EnableNodeAddresses.
func (v view) describe(routes []route, ports []neutron.Port) []*cloudprovider.Route {
	var blackholes, served []*cloudprovider.Route
	for _, rt := range routes {
		listed := &cloudprovider.Route{Name: rt.NextHop, DestinationCIDR: rt.Destination}
		c, claimed := v.claims[rt.to]
		port, found := v.portAt(ports, rt.via)
		switch {
		case v.stale(rt):
			listed.Blackhole, listed.EnableNodeAddresses = true, true
			blackholes = append(blackholes, listed)
		case !claimed || c.err != nil || c.via != rt.via:
		case found && c.owns(port) && v.lacksPair(port, rt.to):
		default:
			listed.TargetNode, listed.DestinationCIDR = types.NodeName(c.node), rt.to.String()
			served = append(served, listed)
		}
	}
	return append(blackholes, served...)
}

// session is what one call works with.
type session struct {
	view
	network  neutronclient.Client
	routerID string
}

func (r *Routes) open(ctx context.Context) (*session, error) {
	source := r.nodes.Load()
	if source == nil || !source.synced() {
		return nil, errors.New("the Nodes are not known yet; routes need SetInformers, and its factory started")
	}
	client, err := r.pool.Default().Network(ctx)
	if err != nil {
		return nil, err
	}
	network := neutronclient.Client{ServiceClient: client, Locks: &r.locks}
	t, err := r.topology.Get(ctx, r.routerID, func(ctx context.Context) (topology, error) { return readTopology(ctx, network, r.routerID) })
	if err != nil {
		return nil, err
	}
	nodes, err := source.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	v := newView(r.pool, t, nodes)
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(r.shapes, v.shapes)
	maps.Copy(v.shapes, r.shapes)
	return &session{v, network, r.routerID}, nil
}

func readTopology(ctx context.Context, network neutronclient.Client, routerID string) (topology, error) {
	has, err := network.Extensions(ctx)
	if err != nil {
		return topology{}, err
	}
	t := topology{atomic: has["extraroute-atomic"], pairs: has["allowed-address-pairs"]}
	if !t.atomic && !has["extraroute"] {
		return topology{}, errors.New("this Neutron lacks the extension extraroute; remove [Route] router-id, and have the CNI route pods")
	}
	t.subnets, err = network.RouterSubnets(ctx, routerID)
	return t, err
}

func (s *session) routes(ctx context.Context) ([]route, error) {
	router, err := s.network.Router(ctx, s.routerID)
	if errors.Is(err, rest.ErrNotFound) {
		return nil, fmt.Errorf("[Route] router-id must be the ID of a router of this project: %w", err)
	}
	routes := make([]route, len(router.Routes))
	for i, raw := range router.Routes {
		routes[i] = parseRoute(raw)
	}
	return routes, err
}
