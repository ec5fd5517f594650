package instances

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

const (
	// entriesPerRead is how many entries of a list cost OpenStack as much as one
	// single read, as measured on real services.
	entriesPerRead = 13
	// assumedSize is used if Nova does not tell how many servers the project has.
	assumedSize = 1000
)

// worthListing reports whether listing a project of this size is cheaper than
// reading the wanted servers singly. For one or two servers it never is: asking
// for the size and for the list takes two requests already.
func worthListing(wanted, size int) bool { return wanted > 2 && size <= wanted*entriesPerRead }

// wanted estimates how many of the region's servers a loop is about to ask for.
// Without informers, the single reads that were just made are the only sign.
func (rc *regionCache) wanted(why purpose) int {
	return max(rc.demand.of(why, rc.region), rc.recentlyRead.Len())
}

// considerListing starts the lists that are cheaper than the single reads they
// save, and that arrive in time to save them.
func (rc *regionCache) considerListing(ctx, listCtx context.Context, why purpose) {
	if !rc.listedServers.needsRefresh() {
		return
	}
	wanted := rc.wanted(why)
	if !worthListing(wanted, 0) {
		return
	}
	// The error can be dropped: if Nova is down, the single read that follows reports it.
	if size, err := rc.size.Get(ctx, "", rc.projectSize); err != nil || !worthListing(wanted, size) {
		return
	}
	if rc.listedServers.timing.arrivesInTime(wanted, rc.region.Config().ReadTimeout) {
		rc.listedServers.refresh(listCtx, func(ctx context.Context) (serverList, error) {
			return rc.listServers(ctx, wanted*entriesPerRead)
		})
	}
	if why.needsMetadata() {
		rc.refreshPorts(listCtx, wanted)
	}
}

// considerListingPorts lists the ports if the servers were listed without them, for a loop that needed none.
func (rc *regionCache) considerListingPorts(ctx context.Context, why purpose) {
	listed, ok := rc.listedServers.get()
	if !ok || ctx.Err() != nil || !rc.listedPorts.needsRefresh() {
		return
	}
	if wanted := rc.wanted(why); worthListing(wanted, len(listed.byID)) {
		rc.refreshPorts(ctx, wanted)
	}
}

func (rc *regionCache) refreshPorts(ctx context.Context, wanted int) {
	if rc.listedPorts.timing.arrivesInTime(wanted, rc.region.Config().ReadTimeout) {
		rc.listedPorts.refresh(ctx, rc.listPorts)
	}
}

// projectSize returns the number of servers in the project, or assumedSize if
// Nova refuses to tell. It fails only if Nova does not answer at all.
func (rc *regionCache) projectSize(ctx context.Context) (int, error) {
	nova, err := rc.region.Compute(ctx)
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

// serverList is the result of listing a project's servers.
type serverList struct {
	byID map[string]*server
	// complete is false if the list may have been cut short.
	complete bool
}

// listServers stops after the page that exceeds limit, since the rest would
// cost more than single reads.
func (rc *regionCache) listServers(ctx context.Context, limit int) (serverList, error) {
	return withNova(ctx, rc, func(nova *gophercloud.ServiceClient) (serverList, error) {
		byID := map[string]*server{}
		for page, err := range rest.Pages[server](ctx, nova, "servers", nil, "servers", "detail") {
			if err != nil {
				return serverList{}, fmt.Errorf("listing servers: %w", withRegion(rc.region, err))
			}
			for _, s := range page {
				byID[s.ID] = &s
			}
			if len(byID) > limit {
				break
			}
		}
		rc.size.Put("", len(byID))
		return serverList{byID: byID, complete: len(byID) <= limit}, nil
	})
}
