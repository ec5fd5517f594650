package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/examples/internal/cli"
	"github.com/regionstack/regionstack/loadbalancer/inventory"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

type checker struct {
	pool        *regions.Pool
	instances   *instances.Instances
	balancers   *loadbalancer.LoadBalancer
	clusterName string
	progress    io.Writer
}

func newChecker(pool *regions.Pool, clusterName string, progress io.Writer) *checker {
	nodes := instances.New(pool, instances.Options{})
	return &checker{pool, nodes, loadbalancer.New(pool, loadbalancer.Options{Instances: nodes}), clusterName, progress}
}

func (c *checker) show(format string, args ...any) { cli.Show(c.progress, format, args...) }

// check takes a nil kube to check only the regions. The verdict is then never safe.
func (c *checker) check(ctx context.Context, kube kubernetes.Interface) (*report, error) {
	defer c.show("")
	all := c.pool.All()
	r := &report{Verdict: safe, Warnings: c.pool.Config().Warnings, Regions: make([]regionReport, len(all))}
	var nodes []corev1.Node
	var clusterErr error
	if kube != nil {
		nodes, clusterErr = cli.ReadNodes(ctx, kube, c.instances)
	}
	c.show("Checking %d regions", len(all))
	_ = regions.Each(ctx, all, func(ctx context.Context, region *regions.Region) error {
		r.Regions[slices.Index(all, region)] = c.checkRegion(ctx, region, kube)
		return nil
	})
	for _, region := range r.Regions {
		r.Verdict = r.Verdict.worse(region.Verdict)
	}
	if kube != nil && clusterErr == nil {
		clusterErr = c.checkCluster(ctx, kube, nodes, r)
	}
	if kube == nil {
		r.warn(unknown, "Nodes and Services were not checked, since no kubeconfig was found: give one with --kubeconfig")
	} else if clusterErr != nil {
		r.warn(unknown, "Nodes and Services were not all checked: %v", clusterErr)
	}
	return r, ctx.Err()
}

func (c *checker) checkCluster(ctx context.Context, kube kubernetes.Interface, nodes []corev1.Node, r *report) error {
	c.balancers.SetClient(kube) // Plan only reads the cluster's ID with it.
	for i := range nodes {
		c.show("Checking Node %d of %d", i+1, len(nodes))
		line := c.checkNode(ctx, &nodes[i])
		r.Nodes, r.Verdict = append(r.Nodes, line), r.Verdict.worse(line.Verdict)
	}
	c.warnOfSharedZones(r)
	services, err := kube.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing Services: %w", err)
	}
	balanced, members := ofClass(c.pool.Config().LoadBalancerClass, services.Items), eligible(nodes)
	for i := range balanced {
		c.show("Checking Service %d of %d", i+1, len(balanced))
		line := c.checkService(ctx, &balanced[i], members)
		r.Services, r.Verdict = append(r.Services, line), r.Verdict.worse(line.Verdict)
	}
	if r.isOfAnotherCloud() {
		r.warn(unknown, "no Node and no Service is in these regions, so this may be the wrong cluster: check --kubeconfig")
	}
	return nil
}

// isOfAnotherCloud reports whether the cluster has Nodes, and yet nothing of it is in the regions.
func (r *report) isOfAnotherCloud() bool {
	mayHaveServer := slices.ContainsFunc(r.Nodes, func(n nodeReport) bool { return !n.isForeign })
	hasBalancer := slices.ContainsFunc(r.Services, func(s serviceReport) bool {
		return slices.ContainsFunc(s.Regions, func(p loadbalancer.RegionPlan) bool { return p.BalancerID != "" })
	})
	return len(r.Nodes) > 0 && !mayHaveServer && !hasBalancer
}

func (c *checker) checkRegion(ctx context.Context, region *regions.Region, kube kubernetes.Interface) regionReport {
	r := regionReport{Name: region.Name(), finding: finding{Verdict: safe}, Login: string(region.Config().Auth.Method())}
	r.Unread = true
	var err error
	if r.Project, err = region.ProjectID(ctx); err != nil {
		r.note(unknown, "%v", err)
		return r
	}
	try := func(service string, probe func() (version string, err error)) {
		if version, err := probe(); err != nil {
			r.note(unknown, "%s: %v", service, err)
		} else {
			r.Services = append(r.Services, service+version)
		}
	}
	try("Nova", func() (string, error) {
		nova, err := region.Compute(ctx)
		if err != nil {
			return "", err
		}
		start := time.Now()
		if err := limits.Get(ctx, nova, nil).Err; err != nil {
			return "", err
		}
		r.LatencyMS = time.Since(start).Milliseconds()
		if versions, err := utils.GetSupportedMicroversions(ctx, nova); err == nil {
			return fmt.Sprintf(" %d.%d", versions.MaxMajor, versions.MaxMinor), nil
		}
		return "", nil // The controller needs no version document.
	})
	try("Neutron", func() (string, error) {
		neutron, err := region.Network(ctx)
		if err == nil {
			_, err = extensions.List(neutron).AllPages(ctx)
		}
		return " 2.0", err
	})
	if _, err := region.Service(ctx, "key-manager"); err == nil {
		r.Services = append(r.Services, "Barbican")
	}
	if r.Backend, err = c.balancers.Backend(ctx, region.Name()); errors.Is(err, regions.ErrNoEndpoint) {
		r.note(unknown, "%v; if the region has no Octavia, set use-octavia or enabled to false in its [LoadBalancer] section", err)
	} else if err != nil {
		r.note(unknown, "load balancers: %v", err)
	} else {
		r.findOrphans(ctx, region, kube)
	}
	return r
}

// findOrphans only tells of them, since a switch does not touch them. kube may be nil.
func (r *regionReport) findOrphans(ctx context.Context, region *regions.Region, kube kubernetes.Interface) {
	items, err := inventory.Read(ctx, region, kube)
	if err != nil {
		r.note(unknown, "could not read what is left without a Service: %v", err)
		return
	}
	r.Unread = false
	for _, item := range items {
		switch {
		case item.Orphan:
			r.note(safe, "%s %s of %s has no Service: see sweep", item.Kind, item.ID, strings.Join(item.Services, " and "))
		case item.Kind == inventory.VIPPort:
			r.note(safe, "port %s at %s was made for a load balancer that does not exist: delete it to free its address", item.ID, item.Address)
		default:
			continue
		}
		r.Orphans = append(r.Orphans, item)
	}
}
