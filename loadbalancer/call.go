package loadbalancer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/regions"
)

// mode is what a call may write.
type mode int

const (
	// ensuring may write anything.
	ensuring mode = iota
	// updating may write members and their security groups.
	updating
	// deleting writes to OpenStack, and leaves the annotations until the end.
	deleting
	// planning writes nothing.
	planning
)

// call is the work of one Ensure, Update, Get, delete or Plan for one Service.
type call struct {
	*LoadBalancer
	mode    mode
	started time.Time
	svc     *corev1.Service
	id      identity
	given   []*corev1.Node
	nodes   []node
	// general is what is wrong with the Service in every region.
	general findings
	// meant holds the keys that stray annotations were most likely meant to be.
	meant map[string]bool
	sites []*site

	// saving guards place and saved while sites run.
	saving sync.Mutex
	place  *placement
	// saved is the Service's annotations as Kubernetes has them.
	saved map[string]string
	// unsaved says that the placement differed from them.
	unsaved bool
}

func (lb *LoadBalancer) newCall(m mode, cluster string, svc *corev1.Service, nodes []*corev1.Node) *call {
	c := &call{
		LoadBalancer: lb, mode: m, started: time.Now(), svc: svc, id: identify(cluster, svc), given: nodes,
		place: readPlacement(svc, lb.names), saved: maps.Clone(svc.Annotations),
	}
	c.general.add(c.place.listFault)
	c.meant = checkKeys(svc, lb.names, &c.general)
	return c
}

// site returns the site of a region, and adds it if need be. Sites must not be running.
func (c *call) site(region string) *site {
	if i := slices.IndexFunc(c.sites, func(s *site) bool { return s.entry.region == region }); i >= 0 {
		return c.sites[i]
	}
	e := c.place.entry(region)
	s := c.newSite(e, e == c.place.home())
	c.sites = append(c.sites, s)
	return s
}

func (c *call) newSite(e *entry, home bool) *site {
	s := &site{call: c, entry: e, lastAddress: e.address, findings: findings{fault: c.general.fault}}
	s.network.Locks = &c.locks
	in := scope{region: e.region, home: home, fallback: c.pool.Default().Config().LoadBalancer}
	s.region, _ = c.pool.Region(e.region)
	if s.region != nil {
		in.own = s.region.Config().LoadBalancer
	}
	s.opts = readOptions(c.svc, in, &s.findings)
	s.opts.doubt(c.meant, c.svc, e.region, c.names)
	return s
}

// each runs sites at once, so that a region that is down delays no other.
func each(sites []*site, work func(*site) error) {
	var running sync.WaitGroup
	for _, s := range sites {
		running.Go(func() { s.err = multierr.Append(s.err, work(s)) })
	}
	running.Wait()
}

func filter(sites []*site, keep func(*site) bool) []*site {
	return slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return !keep(s) })
}

// errors names the region in each, and says once what is wrong in all.
func (c *call) errors(sites []*site) (all error) {
	for _, s := range sites {
		for _, err := range multierr.Errors(s.err) {
			if _, named := errors.AsType[*regions.Error](err); !named && !errors.Is(err, errPending) {
				if errors.Is(c.general.fault, err) {
					continue
				}
				err = &regions.Error{Region: s.entry.region, Err: err}
			}
			if !errors.Is(err, errPending) || !errors.Is(all, errPending) {
				all = multierr.Append(all, err)
			}
		}
	}
	return all
}

func (c *call) allWarnings() []Warning {
	all := slices.Clone(c.general.warnings)
	for _, s := range filter(c.sites, func(s *site) bool { return !s.vacant }) {
		for _, w := range s.warnings {
			if len(c.names) > 1 {
				w.Message = fmt.Sprintf("region %q: %s", s.entry.region, w.Message)
			}
			if !slices.Contains(all, w) {
				all = append(all, w)
			}
		}
	}
	return all
}
