package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/regions"
)

// Each role has its own server group in each region.
const (
	controlPlane = "control-plane"
	worker       = "worker"
)

// avoidTime is how long a region gets no machine after it has refused one.
const avoidTime = time.Minute

type machine struct{ name, role string }

func (s spec) machines() (all []machine) {
	for i := range s.controlPlane {
		all = append(all, machine{fmt.Sprintf("%s-%s-%d", s.name, controlPlane, i+1), controlPlane})
	}
	for i := range s.workers {
		all = append(all, machine{fmt.Sprintf("%s-%s-%d", s.name, worker, i+1), worker})
	}
	return all
}

// reconcile takes one step towards a running server. It returns nil once there is one.
func (c *cluster) reconcile(ctx context.Context, m machine) error {
	at, isPlaced := c.status.Machines[m.name]
	if !isPlaced {
		return c.place(ctx, m)
	}
	r, err := c.pool.Region(at.Region)
	if err != nil {
		return err
	}
	server, err := c.serverOf(ctx, r, m.name, at.ServerID)
	switch {
	case err != nil:
		return err // The server may exist, so the machine must not move on.
	case server == nil && at.mayStillAppear():
		return errWaiting
	case server == nil:
		return errors.Join(c.unplace(m), errWaiting)
	}
	at.ServerID, at.Address = server.ID, firstAddress(server, c.network)
	if err := c.record(m, at); err != nil {
		return err
	}

	switch fault := regions.ServerFault(server); {
	case errors.Is(fault, regions.ErrNoCapacity), errors.Is(fault, regions.ErrQuota):
		c.refusedAt[r.Name()] = time.Now()
		return errors.Join(fault, deleteServer(ctx, r, server.ID)) // Once it has gone, the machine is placed anew.
	case fault != nil:
		return fault
	case server.Status == "BUILD":
		return errWaiting
	}
	fmt.Fprintf(c.out, "%s runs in %s\n", m.name, r)
	return nil
}

// place asks for a server in the usable region that has the fewest machines of the role.
func (c *cluster) place(ctx context.Context, m machine) error {
	var usable []*regions.Region
	for _, listed := range regions.Collect(ctx, c.healthyRegions(), listLimit, c.serversIn) {
		// This recovers from a lost status, but only in regions that answer. So keep the status safe.
		if i := slices.IndexFunc(listed.Value, func(s servers.Server) bool { return s.Name == m.name }); i >= 0 {
			return errors.Join(c.record(m, placement{Region: listed.Region.Name(), ServerID: listed.Value[i].ID}), errWaiting)
		}
		if listed.Err == nil && time.Since(c.refusedAt[listed.Region.Name()]) > avoidTime {
			usable = append(usable, listed.Region)
		}
	}
	if len(usable) == 0 {
		return errors.New("every region is down, or has just refused a machine")
	}
	count := map[string]int{}
	for _, other := range c.machines() {
		if at, isPlaced := c.status.Machines[other.name]; isPlaced && other.role == m.role {
			count[at.Region]++
		}
	}
	r := slices.MinFunc(usable, func(a, b *regions.Region) int { return count[a.Name()] - count[b.Name()] })

	if err := c.boot(ctx, r, m); err != nil {
		c.refusedAt[r.Name()] = time.Now()
		return &regions.Error{Region: r.Name(), Err: err}
	}
	return errWaiting
}

func (c *cluster) healthyRegions() []*regions.Region {
	return slices.DeleteFunc(c.pool.All(), func(r *regions.Region) bool { return r.Health("compute") == regions.HealthDown })
}

func (c *cluster) boot(ctx context.Context, r *regions.Region, m machine) error {
	nova, err := r.Compute(ctx)
	if err != nil {
		return err
	}
	opts, err := c.serverOptions(ctx, r, m.name)
	if err != nil {
		return err
	}
	group, _, err := servergroups.Ensure(ctx, nova, servergroups.Spec{Owner: c.name, Name: m.role})
	if err != nil {
		return err
	}

	if err := c.record(m, placement{Region: r.Name(), AskedAt: time.Now()}); err != nil {
		return err
	}
	err = regions.Classify(servers.Create(ctx, nova, opts, group.Hint()).Err)
	if isRefused := err != nil && !errors.Is(err, regions.ErrOutcomeUnknown); isRefused {
		return errors.Join(err, c.unplace(m))
	}
	return err
}

func (c *cluster) record(m machine, at placement) error {
	c.status.Machines[m.name] = at
	return c.status.save(c.statusPath)
}

func (c *cluster) unplace(m machine) error {
	delete(c.status.Machines, m.name)
	return c.status.save(c.statusPath)
}
