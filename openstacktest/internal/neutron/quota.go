package neutron

import (
	"net/http"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Quota limits what each project may create, as openstacktest.Quota describes.
type Quota struct{ Ports, FloatingIPs, SecurityGroups, SecurityGroupRules int }

// SetQuota replaces the quota.
func (n *Service) SetQuota(q Quota) { n.quota = q }

// MayAddPorts reports whether a project's quota has room for so many more ports.
func (n *Service) MayAddPorts(projectID string, more int) bool {
	return more == 0 || n.ports.hasRoom(projectID, n.quota.Ports, more)
}

func (s *collection[T]) count(projectID string) (used int) {
	for _, t := range s.items {
		if t.common().projectID == projectID {
			used++
		}
	}
	return used
}

func (s *collection[T]) hasRoom(projectID string, limit, more int) bool {
	return limit == 0 || !api.OverQuota(limit, s.count(projectID)+more-1)
}

// checkQuota refuses a project that may not have so many more.
func (s *collection[T]) checkQuota(c *api.Call, limit, more int) api.Reply {
	if !s.hasRoom(c.ProjectID, limit, more) {
		return refuse(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['%s'].", s.singular)
	}
	return api.Reply{}
}

// getQuota serves the limits alone, and under /details with their usage.
func (n *Service) getQuota(c *api.Call) api.Reply {
	project, isDetailed := c.Args[0], strings.HasPrefix(c.Path, "/quotas/"+c.Args[0]+"/details")
	switch {
	case !n.hasExtension(quotasExtension), isDetailed && !n.hasExtension(quotaDetailsExtension):
		return NoSuchPath()
	case project != c.ProjectID && isDetailed:
		return refuse(http.StatusForbidden, "AdminRequired",
			"User does not have admin privileges: Only admin is authorized to access quotas for another project.")
	case project != c.ProjectID:
		return forbidden("get_quota")
	}
	quota := api.Object{}
	show := func(name string, limit, used int) {
		quota[name] = api.ShownLimit(limit)
		if isDetailed {
			quota[name] = api.Object{"limit": api.ShownLimit(limit), "used": used, "reserved": 0}
		}
	}
	show("port", n.quota.Ports, n.ports.count(project))
	show("floatingip", n.quota.FloatingIPs, n.floatingIPs.count(project))
	show("security_group", n.quota.SecurityGroups, n.groups.count(project))
	show("security_group_rule", n.quota.SecurityGroupRules, n.rules.count(project))
	show("network", 0, n.networks.count(project))
	show("subnet", 0, n.subnets.count(project))
	show("router", 0, n.routers.count(project))
	show("trunk", 0, n.trunks.count(project))
	return api.OK(api.Object{"quota": quota})
}
