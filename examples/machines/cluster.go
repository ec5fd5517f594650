package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

const (
	apiServerPort = 6443
	// listLimit keeps a frozen region from holding up the others.
	listLimit = 2 * time.Second
)

// spec is what the user asks for. The cluster's name is the owner of all that is made.
type spec struct {
	name                   string
	controlPlane, workers  uint
	image, flavor, network string
}

type cluster struct {
	spec
	pool       *regions.Pool
	balancers  *loadbalancer.LoadBalancer
	status     status
	statusPath string
	// refusedAt holds when each region last could not take a machine.
	refusedAt map[string]time.Time
	out       io.Writer
}

func openCluster(s spec, cfg *config.Config, opts regions.Options, statusPath string, out io.Writer) (*cluster, error) {
	pool, err := regions.New(cfg, opts)
	if err != nil {
		return nil, err
	}
	c := &cluster{spec: s, pool: pool, statusPath: statusPath, refusedAt: map[string]time.Time{}, out: out}
	c.balancers = loadbalancer.New(pool, loadbalancer.Options{})
	c.status, err = loadStatus(statusPath)
	return c, err
}

// create boots one machine after another, since Nova keeps a server apart only from those that have a host.
func (c *cluster) create(ctx context.Context) error {
	// Machines that have run come last, so that one in a region which is down holds up no new one.
	var fresh, known []machine
	for _, m := range c.machines() {
		if c.status.Machines[m.name].Address.IsValid() {
			known = append(known, m)
		} else {
			fresh = append(fresh, m)
		}
	}
	for _, machines := range [][]machine{fresh, known} {
		if len(machines) == 0 {
			continue
		}
		// A real cluster needs the addresses for its first machine's certificates. One region's is enough to go on.
		if err := c.ensureBalancers(ctx); err != nil {
			fmt.Fprintln(c.out, "balancers:", err)
		}
		for _, m := range machines {
			if err := c.retry(ctx, m.name, func() error { return c.reconcile(ctx, m) }); err != nil {
				return err
			}
		}
	}
	return c.retry(ctx, "balancers", func() error { return c.ensureBalancers(ctx) })
}

// balancerSpec takes the members from the status, so that an outage of Nova removes none.
func (c *cluster) balancerSpec() loadbalancer.Spec {
	balancer := loadbalancer.Spec{Owner: c.name, Ports: []loadbalancer.Port{{Port: apiServerPort}}}
	for _, r := range c.pool.All() {
		region := loadbalancer.RegionSpec{Name: r.Name()}
		for _, m := range c.machines() {
			if at := c.status.Machines[m.name]; m.role == controlPlane && at.Region == r.Name() && at.Address.IsValid() {
				region.Members = append(region.Members, loadbalancer.Member{ServerID: at.ServerID, Address: at.Address})
			}
		}
		balancer.Regions = append(balancer.Regions, region)
	}
	return balancer
}

func (c *cluster) ensureBalancers(ctx context.Context) (failures error) {
	balancer := c.balancerSpec()
	for i, subnet := range regions.Collect(ctx, c.pool.All(), listLimit, c.findSubnet) {
		balancer.Regions[i].SubnetID = subnet.Value.ID // A balancer that exists needs none.
		failures = errors.Join(failures, subnet.Err)
	}
	result, err := c.balancers.EnsureStandalone(ctx, balancer, c.status.Balancer)
	for _, region := range result.Regions {
		if region.Address.IsValid() {
			fmt.Fprintf(c.out, "balancer region=%s address=%s\n", region.Region, region.Address)
		}
		for _, warning := range region.Warnings {
			fmt.Fprintf(c.out, "balancer in %s: %s\n", region.Region, warning.Message)
		}
	}
	c.status.Balancer = result.State
	return errors.Join(failures, err, c.status.save(c.statusPath))
}

func (c *cluster) list(ctx context.Context) error {
	for _, listed := range regions.Collect(ctx, c.pool.All(), listLimit, c.serversIn) {
		if listed.Err != nil {
			fmt.Fprintf(c.out, "%s is unknown: %v\n", listed.Region, listed.Err)
		}
		for _, server := range listed.Value {
			id, err := listed.Region.ProviderID(server.ID)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.out, "%s region=%s status=%s providerID=%s\n", server.Name, listed.Region, server.Status, id)
		}
	}
	return nil
}

// delete finds everything by its owner. It ends only when every region has answered that nothing is left.
func (c *cluster) delete(ctx context.Context) error {
	err := c.retry(ctx, "deletion", func() error {
		result, err := c.balancers.DeleteStandalone(ctx, c.balancerSpec(), c.status.Balancer)
		c.status.Balancer = result.State
		return errors.Join(err, c.status.save(c.statusPath), regions.Each(ctx, c.pool.All(), c.deleteMachinesIn))
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(c.out, c.name, "is deleted")
	clear(c.status.Machines)
	return c.status.save(c.statusPath)
}

func (c *cluster) deleteMachinesIn(ctx context.Context, r *regions.Region) error {
	nova, err := r.Compute(ctx)
	if err != nil {
		return err
	}
	left, err := c.serversIn(ctx, r)
	for _, server := range left {
		err = errors.Join(err, servers.Delete(ctx, nova, server.ID).Err, errWaiting)
	}
	for _, at := range c.status.Machines {
		if at.Region == r.Name() && at.mayStillAppear() {
			err = errors.Join(err, errWaiting)
		}
	}
	if err != nil {
		return err
	}
	return servergroups.DeleteOwned(ctx, nova, c.name)
}

var errWaiting = errors.New("waiting for Nova")

// retry stands for a controller's work queue. It prints each new reason to wait.
func (c *cluster) retry(ctx context.Context, subject string, step func() error) error {
	var printed string
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := step()
		if err == nil {
			return nil
		}
		if !errors.Is(err, errWaiting) && err.Error() != printed {
			printed = err.Error()
			fmt.Fprintf(c.out, "%s: %v\n", subject, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", subject, errors.Join(ctx.Err(), err))
		}
	}
}
