package instances

import (
	"context"
	"encoding/json"
	"errors"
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
	// slowTTL is for what hardly changes: names of flavors and networks, and the project's size.
	slowTTL = 10 * time.Minute
	// flavorInline is the first compute microversion in which a server names its flavor.
	flavorInline = "2.47"
)

const (
	active   = "ACTIVE"
	floating = "floating"
)

// server is as much of Nova's server as we use.
type server struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Zone       string `json:"OS-EXT-AZ:availability_zone"`
	AccessIPv4 string `json:"accessIPv4"`
	AccessIPv6 string `json:"accessIPv6"`
	// Flavor has a name from flavorInline on, and an ID before.
	Flavor struct {
		ID   string `json:"id"`
		Name string `json:"original_name"`
	} `json:"flavor"`
	Hostname  hostname                 `json:"metadata"`
	Addresses map[string][]novaAddress `json:"addresses"`
}

// hostname is the value of that key in a server's metadata, the rest of which may be large.
type hostname string

func (h *hostname) UnmarshalJSON(data []byte) error {
	var metadata map[string]string
	err := json.Unmarshal(data, &metadata)
	*h = hostname(metadata["hostname"])
	return err
}

type novaAddress struct {
	Addr string `json:"addr"`
	Type string `json:"OS-EXT-IPS:type"`
}

func (s *server) poweredOff() bool {
	return s.Status == "SHUTOFF" || s.Status == "SHELVED" || s.Status == "SHELVED_OFFLOADED"
}

// view is what we know of one region's servers. It holds hits only: what it
// lacks always goes to the API.
type view struct {
	region  *regions.Region
	lookups *metrics.Lookups

	listedServers snapshot[map[string]*server]
	listedPorts   snapshot[portIndex]
	servers       *cache.Map[*server]
	ports         *cache.Map[[]port]
	names         *cache.Map[string]
	size          *cache.Map[int]
	// asked holds the servers that were found by single reads of late.
	asked *cache.Map[struct{}]
	// oldNova is set once Nova has refused flavorInline.
	oldNova atomic.Bool
}

func newView(r *regions.Region, lookups *metrics.Lookups) *view {
	return &view{
		region:  r,
		lookups: lookups,
		servers: cache.New[*server](singleTTL),
		ports:   cache.New[[]port](singleTTL),
		names:   cache.New[string](slowTTL),
		size:    cache.New[int](slowTTL),
		asked:   cache.New[struct{}](snapshotTTL),
	}
}

// peek returns the server if that takes no request, or nil.
func (v *view) peek(id string, why purpose) *server {
	s, ok := v.servers.Peek(id)
	if !ok {
		listed, _ := v.listedServers.get()
		s = listed[id]
	}
	// Labels are set once, so they are not taken from before the server was up.
	if s != nil && why == initialise && s.Status != active {
		v.servers.Delete(id)
		return nil
	}
	return s
}

// server returns a server, or regions.ErrNotFound if Nova has just said so.
// Lists that it starts run under background, since they serve later calls too.
func (v *view) server(ctx, background context.Context, id string, why purpose, demand func() int) (*server, error) {
	v.considerListing(ctx, background, why, demand)
	ctx = v.listedServers.await(ctx, v.region.Config().ReadTimeout)
	s := v.peek(id, why)
	v.lookups.Count(v.region.Name(), s != nil)
	if s != nil {
		return s, nil
	}
	return v.servers.Get(ctx, id, func(ctx context.Context) (*server, error) {
		s, err := withNova(ctx, v, func(nova *gophercloud.ServiceClient) (*server, error) { return getServer(ctx, nova, id) })
		if err == nil {
			v.asked.Put(id, struct{}{})
		}
		return s, err
	})
}

func getServer(ctx context.Context, nova *gophercloud.ServiceClient, id string) (*server, error) {
	return rest.GetServer(ctx, nova, id, func(s *server) string { return s.ID })
}

// serverNamed always asks Nova: servers are rebuilt under old names.
func (v *view) serverNamed(ctx context.Context, nodeName string) (*server, error) {
	list, err := withNova(ctx, v, func(nova *gophercloud.ServiceClient) ([]server, error) {
		return rest.Find[server](ctx, nova, "servers", url.Values{"name": {namePattern(nodeName)}}, "servers", "detail")
	})
	if err != nil {
		return nil, err
	}
	return pickByName(nodeName, list)
}

// withNova calls fn with the best microversion. Trying it costs a request less than discovery.
func withNova[T any](ctx context.Context, v *view, fn func(*gophercloud.ServiceClient) (T, error)) (T, error) {
	nova, err := v.region.Compute(ctx)
	if err != nil {
		var zero T
		return zero, err
	}
	if !v.oldNova.Load() {
		nova.Microversion = flavorInline
		value, err := fn(nova)
		if rest.Status(err) != http.StatusNotAcceptable {
			return value, err
		}
		v.oldNova.Store(true)
		nova.Microversion = ""
	}
	return fn(nova)
}

// instanceType returns the flavor's name, or its ID if the name is no label
// value or cannot be read.
func (v *view) instanceType(ctx context.Context, s *server) (string, error) {
	if isLabelValue(s.Flavor.Name) {
		return s.Flavor.Name, nil
	}
	return v.names.Get(ctx, "flavor/"+s.Flavor.ID+"/"+s.Flavor.Name, func(ctx context.Context) (string, error) {
		nova, err := v.region.Compute(ctx)
		if err != nil {
			return "", err
		}
		if s.Flavor.ID == "" {
			plain, err := getServer(ctx, nova, s.ID) // Without a microversion, it has the ID.
			if err != nil {
				return "", err
			}
			return labelValue(plain.Flavor.ID), nil
		}
		flavor, err := rest.Get[struct{ Name string }](ctx, nova, "flavor", "flavors", s.Flavor.ID)
		if err != nil && !errors.Is(err, rest.ErrNotFound) && rest.Status(err) != http.StatusForbidden {
			return "", err
		}
		if isLabelValue(flavor.Name) {
			return flavor.Name, nil
		}
		return labelValue(s.Flavor.ID), nil
	})
}
