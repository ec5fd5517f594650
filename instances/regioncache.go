package instances

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/regions"
)

const (
	// singleTTL lets one read serve two rounds of the lifecycle controller.
	singleTTL = 10 * time.Second
	// stableTTL is for what hardly changes: names of flavors and networks, and the project's size.
	stableTTL = 10 * time.Minute
	// notFoundTTL is how long a region that answered 404 is not asked again while another region is down.
	notFoundTTL = time.Minute
	// slotsPerLoop limits how many detached lookups of one loop use a region at once.
	slotsPerLoop = 16
	// flavorNameVersion is the first compute microversion in which a server names its flavor.
	flavorNameVersion = "2.47"
)

// regionCache reads and caches the servers and ports of one region. It never
// reports a server as missing unless Nova has just said so.
type regionCache struct {
	region  *regions.Region
	demand  *demand
	lookups *metrics.Lookups
	// slots are separate for each loop, so that a long status pass does not hold up new Nodes.
	slots [purposeCount]chan struct{}

	listedServers projectList[serverList]
	listedPorts   projectList[portIndex]
	servers       *cache.Map[*server]
	ports         *cache.Map[[]port]
	names         *cache.Map[string]
	size          *cache.Map[int]
	// recentlyRead holds the IDs of the single reads that a list would have saved.
	recentlyRead *cache.Map[struct{}]
	// recentlyNotFound holds the IDs that got a 404 here while another region
	// failed. It only decides the order of asking, and never proves absence.
	recentlyNotFound *cache.Map[struct{}]
	// oldNova is set once Nova has refused flavorNameVersion.
	oldNova atomic.Bool
	// hasFoundNode is set once a Node's server has been found here by its ID. The login is then for the cluster's project.
	hasFoundNode atomic.Bool
}

func newRegionCache(r *regions.Region, demand *demand, lookups *metrics.Lookups) *regionCache {
	rc := &regionCache{
		region:           r,
		demand:           demand,
		lookups:          lookups,
		servers:          cache.New[*server](singleTTL),
		ports:            cache.New[[]port](singleTTL),
		names:            cache.New[string](stableTTL),
		size:             cache.New[int](stableTTL),
		recentlyRead:     cache.New[struct{}](listTTL),
		recentlyNotFound: cache.New[struct{}](notFoundTTL),
	}
	for why := range rc.slots {
		rc.slots[why] = make(chan struct{}, slotsPerLoop)
	}
	return rc
}

// takeSlot waits until a detached lookup may use the region. Other lookups do
// not wait, since their number is limited by that of their callers.
//
// The limit is on the use of a region, not on lookups. A lookup that asks
// several regions thus gets a healthy one's answer while it queues for a slow one.
func (rc *regionCache) takeSlot(ctx context.Context, l lookup) (release func(), err error) {
	if !l.detached {
		return func() {}, nil
	}
	slots := rc.slots[l.purpose]
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// cachedServer returns the server if that takes no request, or nil.
func (rc *regionCache) cachedServer(l lookup) *server {
	id := l.ref.serverID
	s, ok := rc.servers.Peek(id)
	if !ok {
		listed, _ := rc.listedServers.get()
		s = listed.byID[id]
	}
	// A Node's labels are set only once. A server that was cached while it was
	// being built may lack its zone, so it is read again.
	if s != nil && l.purpose == initialise && s.Status != active {
		rc.servers.Delete(id)
		return nil
	}
	return s
}

var errPostponed = errors.New("the region is asked last, since it seems to lack the server")

// server returns the server of a lookup, or regions.ErrNotFound if Nova has just
// said so. With mayPostpone, it returns errPostponed instead of making a read
// that would very probably get a 404.
//
// Lists that it starts run under listCtx. They serve later calls too, so they
// must go on when another region's answer cancels ctx.
func (rc *regionCache) server(ctx, listCtx context.Context, l lookup, mayPostpone bool) (*server, error) {
	if _, notFound := rc.recentlyNotFound.Peek(l.ref.serverID); notFound && mayPostpone {
		return nil, errPostponed
	}
	release, err := rc.takeSlot(ctx, l)
	if err != nil {
		return nil, err
	}
	defer release()

	rc.considerListing(ctx, listCtx, l.purpose)
	ctx = rc.listedServers.await(ctx, rc.region.Config().ReadTimeout, l.detached)
	s := rc.cachedServer(l)
	if s == nil && mayPostpone && rc.listSuggestsAbsence(l) {
		return nil, errPostponed
	}
	rc.lookups.Count(rc.region.Name(), s != nil)
	if s != nil {
		return s, nil
	}
	return rc.servers.Get(ctx, l.ref.serverID, func(ctx context.Context) (*server, error) { return rc.readServer(ctx, l) })
}

// listSuggestsAbsence reports whether Locate may go by a list that lacks the
// server. The other loops may not: a new Node's server is often newer than the
// list, and would not be found while any other region is down.
func (rc *regionCache) listSuggestsAbsence(l lookup) bool {
	listed, _ := rc.listedServers.get()
	return l.purpose == locate && !l.ref.id.IsZero() && listed.complete
}

// readServer reads one server from Nova, and notes what a list would have saved.
func (rc *regionCache) readServer(ctx context.Context, l lookup) (*server, error) {
	id := l.ref.serverID
	start := time.Now()
	s, err := withNova(ctx, rc, func(nova *gophercloud.ServiceClient) (*server, error) { return getServer(ctx, nova, id) })
	notFoundForLocate := l.purpose == locate && errors.Is(err, regions.ErrNotFound)
	if err == nil || notFoundForLocate {
		rc.recentlyRead.Put(id, struct{}{})
		rc.listedServers.timing.recordRead(time.Since(start))
	}
	return s, err
}

// serverNamed returns the server that fits a Node's name. The answer is not
// cached, because a deleted server is often replaced by one of the same name.
func (rc *regionCache) serverNamed(ctx context.Context, l lookup) (*server, error) {
	release, err := rc.takeSlot(ctx, l)
	if err != nil {
		return nil, err
	}
	defer release()
	return withNova(ctx, rc, func(nova *gophercloud.ServiceClient) (*server, error) { return findNamed(ctx, nova, l.nodeName) })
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
