package instances

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/internal/rest"
	"github.com/regionstack/regionstack/regions"
)

const (
	// singleTTL lets one read serve two rounds of the lifecycle controller.
	singleTTL = 10 * time.Second
	// stableTTL is for what hardly changes: names of flavors and networks, and the project's size.
	stableTTL = 10 * time.Minute
	// flavorNameVersion is the first compute microversion in which a server names its flavor.
	flavorNameVersion = "2.47"
)

// regionCache reads and caches the servers and ports of one region. It keeps
// only what was found, so a server that it lacks is always read from Nova.
type regionCache struct {
	region  *regions.Region
	lookups *metrics.Lookups

	listedServers projectList[map[string]*server]
	listedPorts   projectList[portIndex]
	servers       *cache.Map[*server]
	ports         *cache.Map[[]port]
	names         *cache.Map[string]
	size          *cache.Map[int]
	// recentlyRead holds the IDs of the servers that single reads have just found.
	recentlyRead *cache.Map[struct{}]
	// oldNova is set once Nova has refused flavorNameVersion.
	oldNova atomic.Bool
}

func newRegionCache(r *regions.Region, lookups *metrics.Lookups) *regionCache {
	return &regionCache{
		region:       r,
		lookups:      lookups,
		servers:      cache.New[*server](singleTTL),
		ports:        cache.New[[]port](singleTTL),
		names:        cache.New[string](stableTTL),
		size:         cache.New[int](stableTTL),
		recentlyRead: cache.New[struct{}](listTTL),
	}
}

// cachedServer returns the server if that takes no request, or nil.
func (rc *regionCache) cachedServer(id string, why purpose) *server {
	s, ok := rc.servers.Peek(id)
	if !ok {
		listed, _ := rc.listedServers.get()
		s = listed[id]
	}
	// A Node's labels are set only once. A server that was cached while it was
	// being built may lack its zone, so it is read again.
	if s != nil && why == initialise && s.Status != active {
		rc.servers.Delete(id)
		return nil
	}
	return s
}

// server returns a server, or regions.ErrNotFound if Nova has just said so.
// Lists that it starts run under background, since they serve later calls too.
func (rc *regionCache) server(ctx, background context.Context, id string, why purpose, demand func() int) (*server, error) {
	rc.considerListing(ctx, background, why, demand)
	ctx = rc.listedServers.await(ctx, rc.region.Config().ReadTimeout)
	s := rc.cachedServer(id, why)
	rc.lookups.Count(rc.region.Name(), s != nil)
	if s != nil {
		return s, nil
	}
	return rc.servers.Get(ctx, id, func(ctx context.Context) (*server, error) {
		s, err := withNova(ctx, rc, func(nova *gophercloud.ServiceClient) (*server, error) { return getServer(ctx, nova, id) })
		if err == nil {
			rc.recentlyRead.Put(id, struct{}{})
		}
		return s, err
	})
}

// serverNamed returns the server that fits a Node's name. The answer is not
// cached, because a deleted server is often replaced by one of the same name.
func (rc *regionCache) serverNamed(ctx context.Context, nodeName string) (*server, error) {
	list, err := withNova(ctx, rc, func(nova *gophercloud.ServiceClient) ([]server, error) {
		return rest.Find[server](ctx, nova, "servers", url.Values{"name": {namePattern(nodeName)}}, "servers", "detail")
	})
	if err != nil {
		return nil, err
	}
	return pickByName(nodeName, list)
}

// withNova calls fn with flavorNameVersion, and again without a microversion if
// Nova refuses that. Trying it takes one request less than asking what Nova supports.
func withNova[T any](ctx context.Context, rc *regionCache, fn func(*gophercloud.ServiceClient) (T, error)) (T, error) {
	nova, err := rc.region.Compute(ctx)
	if err != nil {
		var zero T
		return zero, err
	}
	if !rc.oldNova.Load() {
		nova.Microversion = flavorNameVersion
		value, err := fn(nova)
		if rest.Status(err) != http.StatusNotAcceptable {
			return value, err
		}
		rc.oldNova.Store(true)
		nova.Microversion = ""
	}
	return fn(nova)
}
