// Package inventory lists what clusters have made for their Services of type
// LoadBalancer, and deletes what a cluster has left behind.
//
// A cluster's ID is the UID of its Service default/kubernetes. The controller puts it
// in a tag on each balancer, and on the floating IPs and security groups that it makes.
//
// The owner of a standalone balancer has an ID of its own, so a sweep of the cluster behind that balancer leaves it.
//
// Each call is for one region. It fails as a whole if any part of the region cannot be read.
package inventory

import (
	"context"
	"errors"
	"net/netip"

	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/regions"
)

// Kind is the kind of an Item.
type Kind string

// The kinds. More may come.
const (
	Balancer      Kind = "load balancer"
	FloatingIP    Kind = "floating IP"
	SecurityGroup Kind = "security group"
	// VIPPort is a port that Octavia has made for a balancer which does not exist. It is of no cluster, and is never swept.
	VIPPort Kind = "VIP port"
)

// Item is one resource.
type Item struct {
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	// Address is invalid for a security group.
	Address netip.Addr `json:"address,omitzero"`
	// Clusters holds the IDs of those that use it. It is empty for a balancer whose controller adds no cluster's tag.
	Clusters []string `json:"clusters,omitempty"`
	// Services holds those that it was made for or is shared by, each as NAMESPACE/NAME.
	Services []string `json:"services,omitempty"`
	// Owner is set in place of Services, for a standalone balancer and what belongs to it.
	Owner string `json:"owner,omitempty"`
	// Orphan is true if it is of the cluster whose client was given, and no Service there uses it. A kept floating IP is none.
	Orphan bool `json:"orphan,omitempty"`
	// Serving is true for a balancer that a sweep leaves only because a member is a running server.
	Serving bool `json:"serving,omitempty"`
	// Reason says why a sweep leaves it. It is for people, and is set only in [Sweep.Keep].
	Reason string `json:"reason,omitempty"`
}

// Read lists a region: the balancers, then the floating IPs, the security groups and the
// VIP ports. It writes nothing. kube may be nil; otherwise it must be allowed to list all Services.
func Read(ctx context.Context, region *regions.Region, kube kubernetes.Interface) ([]Item, error) {
	s, err := newSource(region, kube).takeStock(ctx, "")
	if err != nil {
		return nil, err
	}
	return s.items(), nil
}

// source is where a stock is read from.
type source struct {
	region     *regions.Region
	reconciler *regional.Reconciler
	kube       kubernetes.Interface
}

func newSource(region *regions.Region, kube kubernetes.Interface) source {
	return source{region, regional.New(region, false), kube}
}

// takeStock reads the cloud first. A Service exists before its resources do, so none of them looks like an orphan for being new.
func (s source) takeStock(ctx context.Context, clusterID string) (stock, error) {
	holdings, err := s.reconciler.Holdings(ctx, clusterID)
	if err != nil {
		return stock{}, s.inRegion(err)
	}
	live, err := readCluster(ctx, s.kube)
	return stock{Holdings: holdings, live: live}, err
}

func (s source) inRegion(err error) error {
	if _, isNamed := errors.AsType[*regions.Error](err); isNamed || err == nil {
		return err
	}
	return &regions.Error{Region: s.region.Name(), Err: err}
}
