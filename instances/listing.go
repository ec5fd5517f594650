package instances

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/internal/rest"
	"github.com/regionstack/regionstack/regions"
)

const (
	// entriesPerRead is how many entries of a list cost OpenStack as much as one
	// single read, as measured on real services.
	entriesPerRead = 13
	// assumedSize stands in for the size of a project that Nova does not tell.
	assumedSize = 1000
)

// purpose is the controller loop that a call comes from. Each walks its own set of Nodes.
type purpose int

const (
	checkLife purpose = iota
	initialise
	updateStatus
)

func purposeOfMetadata(node *corev1.Node) purpose {
	if kubenode.Uninitialized(node) {
		return initialise
	}
	return updateStatus
}

func (p purpose) covers(node *corev1.Node) bool {
	if p == checkLife {
		ready, _ := readiness(node)
		return !ready
	}
	return p == purposeOfMetadata(node)
}

// demand estimates how many of a region's servers the calling loop wants: by
// the Nodes that it walks if we can see them, and at least those that it has
// just asked for.
func (in *Instances) demand(v *view, why purpose) int {
	var nodes []*corev1.Node
	if lister := in.nodes.Load(); lister != nil {
		nodes, _ = (*lister).List(labels.Everything()) // A lister reads memory and does not fail.
	}
	expected := 0.0
	for _, node := range nodes {
		if !why.covers(node) {
			continue
		}
		c, err := readClaim(in.pool, node)
		if err != nil || c.server == "" || c.elsewhere() && in.partialView {
			continue
		}
		likely, _ := c.rounds()
		if home := in.home(c); home != nil {
			likely = []*regions.Region{home}
		}
		if slices.Contains(likely, v.region) {
			expected += 1 / float64(len(likely))
		}
	}
	return max(int(expected+0.5), v.asked.Len())
}

// worthListing is false for one or two servers, since asking for the project's
// size and listing it would take as many requests.
func worthListing(wanted, size int) bool { return wanted > 2 && size <= wanted*entriesPerRead }

// considerListing starts the lists that are cheaper than the single reads they save.
func (v *view) considerListing(ctx, background context.Context, why purpose, demand func() int) {
	if !v.listedServers.due() {
		return
	}
	wanted := demand()
	if !worthListing(wanted, 0) {
		return
	}
	// If Nova does not answer, the single read finds its breaker open.
	if size, err := v.size.Get(ctx, "", v.projectSize); err != nil || !worthListing(wanted, size) {
		return
	}
	v.listedServers.refresh(background, func(ctx context.Context) (map[string]*server, error) {
		return v.listServers(ctx, wanted*entriesPerRead)
	})
	if why != checkLife {
		v.listedPorts.refresh(background, v.listPorts)
	}
}

// projectSize fails only if Nova does not answer at all.
func (v *view) projectSize(ctx context.Context) (int, error) {
	nova, err := v.region.Compute(ctx)
	if err != nil {
		return 0, err
	}
	type limits struct {
		Absolute struct {
			Used *int `json:"totalInstancesUsed"`
		} `json:"absolute"`
	}
	got, err := rest.Get[limits](ctx, nova, "limits", "limits")
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return 0, err
	}
	if used := got.Absolute.Used; err == nil && used != nil && *used >= 0 {
		return *used, nil
	}
	return assumedSize, nil
}

// listServers stops early if the project turns out larger than is worth listing.
func (v *view) listServers(ctx context.Context, worth int) (map[string]*server, error) {
	return withNova(ctx, v, func(nova *gophercloud.ServiceClient) (map[string]*server, error) {
		byID := map[string]*server{}
		for page, err := range rest.Pages[server](ctx, nova, "servers", nil, "servers", "detail") {
			if err != nil {
				return nil, fmt.Errorf("listing servers: %w", named(v.region, err))
			}
			for _, s := range page {
				byID[s.ID] = &s
			}
			if len(byID) > worth {
				break
			}
		}
		v.size.Put("", len(byID))
		return byID, nil
	})
}
