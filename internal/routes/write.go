package routes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// CreateRoute makes what is missing of a route and its pair. For an unmanaged
// Node it does nothing: an error would mark that Node's network as unavailable.
func (r *Routes) CreateRoute(ctx context.Context, _, _ string, want *cloudprovider.Route) error {
	err := r.write(ctx, func(s *session) error {
		to, err := netip.ParsePrefix(want.DestinationCIDR)
		if err != nil {
			return err
		}
		switch c, claimed := s.claims[to]; {
		case !claimed:
			return errors.New("no Node has this pod range")
		case c.node != string(want.TargetNode):
			return fmt.Errorf("the Node %q has the same pod range; register one of them anew", c.node)
		case errors.Is(c.err, instances.ErrUnmanaged):
			return nil
		case c.err != nil:
			return c.err
		default:
			return s.create(ctx, to, c)
		}
	})
	if err != nil {
		return fmt.Errorf("router %s: route to %s on Node %q: %w", r.routerID, want.DestinationCIDR, want.TargetNode, err)
	}
	return nil
}

// DeleteRoute removes a route of ListRoutes, with its pair, if it is stale now.
func (r *Routes) DeleteRoute(ctx context.Context, _ string, listed *cloudprovider.Route) error {
	err := r.write(ctx, func(s *session) error {
		rt := parseRoute(neutron.Route{Destination: listed.DestinationCIDR, NextHop: listed.Name})
		if s.stale(rt) {
			return s.remove(ctx, rt)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("router %s: route to %s via %s: %w", r.routerID, listed.DestinationCIDR, listed.Name, err)
	}
	return nil
}

func (r *Routes) write(ctx context.Context, change func(*session) error) error {
	if err := r.writers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.writers.Release(1)
	s, err := r.open(ctx)
	if err != nil {
		return err
	}
	return change(s)
}

func (s *session) create(ctx context.Context, to netip.Prefix, c claim) error {
	port, found, err := s.findPort(ctx, c.via)
	if err != nil {
		return err
	}
	if !found || !c.owns(port) {
		return fmt.Errorf("server %s has no port with the Node's address %s on the router's subnet", c.server, c.via)
	}
	routes, err := s.routes(ctx)
	if err != nil {
		return err
	}
	present := false
	for _, rt := range routes {
		switch {
		case rt.to.Masked() != to.Masked():
		case rt.via == c.via:
			present = true
		case s.stale(rt):
			if err := s.remove(ctx, rt); err != nil {
				return err
			}
		default:
			return fmt.Errorf("the router already sends this range to %s, which is not known to be ours; "+
				"remove that route if it is left over, or give the cluster a --cluster-cidr of its own", rt.NextHop)
		}
	}
	if !present {
		if err := s.setRoute(ctx, neutron.Route{Destination: to.String(), NextHop: c.via.String()}, true); err != nil {
			return err
		}
	}
	if s.lacksPair(port, to) {
		return s.setPair(ctx, port.ID, to, true)
	}
	return nil
}

func (s *session) remove(ctx context.Context, rt route) error {
	if s.pairs {
		port, found, err := s.findPort(ctx, rt.via)
		if err != nil {
			return err
		}
		// The range may have moved to another address of the same port.
		if found && hasPair(port, rt.to) && port.SubnetOf(s.claims[rt.to].via) == "" {
			if err := s.setPair(ctx, port.ID, rt.to, false); err != nil && !errors.Is(err, rest.ErrNotFound) {
				return err
			}
		}
	}
	return s.setRoute(ctx, rt.Route, false)
}

func (s *session) findPort(ctx context.Context, a netip.Addr) (port neutron.Port, found bool, err error) {
	ports, err := s.network.PortsAt(ctx, []netip.Addr{a})
	port, found = s.portAt(ports, a)
	return port, found, err
}

func (s *session) setRoute(ctx context.Context, rt neutron.Route, present bool) (err error) {
	switch {
	case s.atomic && present:
		err = s.network.AddRoute(ctx, s.routerID, rt)
	case s.atomic:
		err = s.network.RemoveRoute(ctx, s.routerID, rt)
	default:
		err = s.network.EditRoutes(ctx, s.routerID, func(all []neutron.Route) []neutron.Route {
			return withOrWithout(all, rt, present, func(other neutron.Route) bool { return other == rt })
		})
	}
	const remedy = "the router is full; have the cloud's operator raise Neutron's %s, or have the CNI route pods"
	err = advise(err, "OverQuota", fmt.Sprintf(remedy, "quota router_route"))
	return advise(err, "RoutesExhausted", fmt.Sprintf(remedy, "max_routes (30 by default)"))
}

func (s *session) setPair(ctx context.Context, portID string, to netip.Prefix, present bool) error {
	err := s.network.EditPort(ctx, portID, func(p neutron.Port) neutron.PortLists {
		return neutron.PortLists{AddressPairs: withOrWithout(p.AddressPairs, neutron.AddressPair{Address: to.String()}, present, isPair(p, to))}
	})
	return advise(err, "AllowedAddressPairExhausted", "port "+portID+" is full; remove one of its allowed address pairs, "+
		"or have the cloud's operator raise Neutron's max_allowed_address_pair (10 by default)")
}

// withOrWithout never returns nil, which would leave a list as it is.
func withOrWithout[T any](all []T, item T, present bool, same func(T) bool) []T {
	others := slices.DeleteFunc(append([]T{}, all...), same)
	if present {
		return append(others, item)
	}
	return others
}

// advise puts the remedy before one kind of refusal.
func advise(err error, kind, remedy string) error {
	if refusal, ok := errors.AsType[*rest.Error](err); ok && refusal.Kind == kind {
		return fmt.Errorf("%s: %w", remedy, err)
	}
	return err
}
