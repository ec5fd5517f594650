package instances

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/regions"
)

// This file picks the catalog's region for a config that names none.

const (
	// maxSamples is how many Nodes one attempt looks for.
	maxSamples = 3
	// choicePause is the time between attempts that fail.
	choicePause = 15 * time.Second
)

// regionChooser picks the Keystone region that holds the cluster's Nodes.
type regionChooser struct {
	index    regionIndex
	nodes    *clusterNodes
	attempts *cache.Map[choice]
}

type choice struct {
	region string
	err    error
}

func newRegionChooser(index regionIndex, nodes *clusterNodes) regions.Chooser {
	return (&regionChooser{index, nodes, cache.New[choice](choicePause)}).choose
}

func (c *regionChooser) choose(ctx context.Context, offered []string) (string, error) {
	nodes := c.nodes.list()
	if !c.nodes.synced() || len(nodes) == 0 {
		return "", errors.New("no Node is known yet that could show which one is meant")
	}
	made, err := c.attempts.Get(ctx, "", func(ctx context.Context) (choice, error) {
		made := choice{region: recordedRegion(nodes, offered)}
		if made.region == "" {
			made.region, made.err = c.search(ctx, nodes, offered)
		}
		if made.err == nil {
			klog.FromContext(ctx).Info("The config names no region, so the one with the Nodes is used", "region", made.region)
		}
		return made, ctx.Err()
	})
	return made.region, multierr.Append(err, made.err)
}

// recordedRegion returns the offered region that the Nodes' labels name, or "". A region
// label counts only beside the project label, which shows that the server has been found.
func recordedRegion(nodes []*corev1.Node, offered []string) string {
	var named []string
	for _, node := range nodes {
		at := slices.IndexFunc(offered, func(region string) bool { return labelValue(region) == regionLabel(node) })
		if at >= 0 && node.Labels[LabelProjectID] != "" {
			named = append(named, offered[at])
		}
	}
	region, _ := commonest(named)
	return region
}

// search looks for the servers of a few Nodes in all offered regions.
func (c *regionChooser) search(ctx context.Context, nodes []*corev1.Node, offered []string) (string, error) {
	provider, err := c.index.pool.Default().Provider(ctx)
	if err != nil {
		return "", err
	}
	var novas []catalogNova
	for _, region := range offered {
		client, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: region})
		if err != nil {
			return "", err
		}
		novas = append(novas, catalogNova{region, client})
	}
	err = errors.New("no Node is an OpenStack server")
	for _, l := range c.samples(nodes) {
		var region string
		if region, err = regionOfServer(ctx, novas, l); err == nil {
			return region, nil
		}
		err = fmt.Errorf("node %q does not show which one is meant: %w", l.nodeName, err)
	}
	return "", err
}

// samples returns a few Nodes to look for. Those that are Ready come first, since their servers exist.
func (c *regionChooser) samples(nodes []*corev1.Node) []lookup {
	var ready, others []lookup
	for _, node := range nodes {
		ref, err := readNodeRef(c.index, node)
		if err != nil {
			continue
		}
		if isReady, _ := readiness(node); isReady {
			ready = append(ready, lookup{nodeName: node.Name, ref: ref})
		} else {
			others = append(others, lookup{nodeName: node.Name, ref: ref})
		}
	}
	all := slices.Concat(ready, others)
	return all[:min(len(all), maxSamples)]
}

type catalogNova struct {
	region string
	client *gophercloud.ServiceClient
}

// regionOfServer returns the region of a Node's server. A match by name counts
// only if every region has answered, and no other has one.
func regionOfServer(ctx context.Context, novas []catalogNova, l lookup) (string, error) {
	var failures error
	note := func(nova catalogNova, err error) {
		if err != nil && !errors.Is(err, regions.ErrNotFound) {
			failures = multierr.Append(failures, fmt.Errorf("in %q: %w", nova.region, err))
		}
	}
	var named []string
	for _, nova := range novas {
		if l.ref.serverID != "" {
			_, err := getServer(ctx, nova.client, l.ref.serverID)
			if err == nil {
				return nova.region, nil
			}
			note(nova, err)
		}
		if l.ref.id.IsZero() {
			_, err := findNamed(ctx, nova.client, l.nodeName)
			if err == nil {
				named = append(named, nova.region)
			}
			note(nova, err)
		}
	}
	switch {
	case failures != nil:
		return "", failures
	case len(named) == 0:
		return "", errors.New("no region has its server")
	case len(named) > 1:
		return "", fmt.Errorf("the regions %q each have a server of its name", named)
	}
	return named[0], nil
}
