package nova

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// These limits are Nova's defaults, and no test can change them.
const (
	maxMetadataItems = 128
	maxKeyPairs      = 100
)

// Quota limits what each project may create, as openstacktest.Quota describes.
type Quota struct{ Servers, Cores, RAMMiB, ServerGroups, ServerGroupMembers int }

// SetQuota replaces the quota.
func (n *Service) SetQuota(q Quota) { n.quota = q }

// usage is what some servers add up to.
type usage struct{ servers, cores, ramMiB int }

func (u usage) plus(f *Flavor) usage {
	return usage{u.servers + 1, u.cores + f.VCPUs, u.ramMiB + f.RAMMiB}
}

func (n *Service) projectUsage(c *api.Call) (used usage) {
	for _, s := range n.servers {
		if s.isListedFor(c) && !s.deleted {
			used = used.plus(s.flavor)
		}
	}
	return used
}

// checkServerQuota refuses one more server of a flavor. It names every quota that is too small.
func (n *Service) checkServerQuota(c *api.Call, f *Flavor) api.Reply {
	var names, requested, inUse, allowed []string
	check := func(name string, limit, used, more int) {
		if api.OverQuota(limit, used+more-1) {
			names, requested = append(names, name), append(requested, strconv.Itoa(more))
			inUse, allowed = append(inUse, strconv.Itoa(used)), append(allowed, strconv.Itoa(api.ShownLimit(limit)))
		}
	}
	used := n.projectUsage(c)
	check("cores", n.quota.Cores, used.cores, f.VCPUs)
	check("instances", n.quota.Servers, used.servers, 1)
	check("ram", n.quota.RAMMiB, used.ramMiB, f.RAMMiB)
	if names == nil {
		return api.Reply{}
	}
	list := func(items []string) string { return strings.Join(items, ", ") }
	return refuse(http.StatusForbidden, "Quota exceeded for %s: Requested %s, but already used %s of %s %[1]s",
		list(names), list(requested), list(inUse), list(allowed))
}

func (n *Service) getLimits(c *api.Call) api.Reply {
	used, q := n.projectUsage(c), n.quota
	return api.OK(api.Object{"limits": api.Object{"rate": []api.Object{}, "absolute": api.Object{
		"maxTotalInstances": api.ShownLimit(q.Servers), "totalInstancesUsed": used.servers,
		"maxTotalCores": api.ShownLimit(q.Cores), "totalCoresUsed": used.cores,
		"maxTotalRAMSize": api.ShownLimit(q.RAMMiB), "totalRAMUsed": used.ramMiB,
		"maxServerGroups": api.ShownLimit(q.ServerGroups), "totalServerGroupsUsed": len(n.groupsOf(c)),
		"maxServerGroupMembers": api.ShownLimit(q.ServerGroupMembers), "maxServerMeta": maxMetadataItems, "maxTotalKeypairs": maxKeyPairs,
	}}})
}

// getQuotaSet serves the limits alone, and under /detail with their usage.
func (n *Service) getQuotaSet(c *api.Call) api.Reply {
	rule, isDetailed := "show", strings.HasSuffix(c.Path, "/detail")
	if isDetailed {
		rule = "detail"
	}
	if c.Args[0] != c.ProjectID {
		return refuse(http.StatusForbidden, "Policy doesn't allow os_compute_api:os-quota-sets:%s to be performed.", rule)
	}
	set := api.Object{"id": c.ProjectID}
	show := func(name string, limit, used int) {
		set[name] = api.ShownLimit(limit)
		if isDetailed {
			set[name] = api.Object{"limit": api.ShownLimit(limit), "in_use": used, "reserved": 0}
		}
	}
	used := n.projectUsage(c)
	show("instances", n.quota.Servers, used.servers)
	show("cores", n.quota.Cores, used.cores)
	show("ram", n.quota.RAMMiB, used.ramMiB)
	show("server_groups", n.quota.ServerGroups, len(n.groupsOf(c)))
	// These are limits for each group, user or server, so Nova shows no usage.
	show("server_group_members", n.quota.ServerGroupMembers, 0)
	show("key_pairs", maxKeyPairs, 0)
	show("metadata_items", maxMetadataItems, 0)
	return api.OK(api.Object{"quota_set": set})
}
