package nova

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

func (s *server) isListedFor(c *api.Call) bool { return s.ProjectID == c.ProjectID && !s.CellDown }

func (n *Service) getServer(c *api.Call, s *server) api.Reply {
	v := n.serverView(c, s)
	if c.Microversion >= 71 {
		v["server_groups"] = append([]string{}, api.NonEmpty([]string{s.Group})...)
	}
	return api.OK(api.Object{"server": v})
}

func (n *Service) listServers(c *api.Call) api.Reply {
	if isUnscoped := c.ProjectID == ""; isUnscoped {
		return refuse(http.StatusForbidden, "Policy doesn't allow os_compute_api:servers:index to be performed.")
	}
	limit, valid := n.pageLimit(c)
	if !valid {
		return badParameter("limit", c.LastValue("limit"))
	}
	var filters []func(*server) bool
	for _, key := range slices.Sorted(maps.Keys(c.Query)) {
		filter, refusal := n.serverFilter(c, key)
		if refusal.IsError() {
			return refusal
		}
		if filter != nil {
			filters = append(filters, filter)
		}
	}
	rest := n.servers
	if marker := c.LastValue("marker"); marker != "" {
		s := n.byID[strings.ToLower(marker)]
		if s == nil || !s.isListedFor(c) {
			return refuse(http.StatusBadRequest, "marker [%s] not found", marker)
		}
		rest = rest[:s.position]
	}

	page, withDeleted := []api.Object{}, c.Query.Has("changes-since")
	for _, s := range slices.Backward(rest) {
		switch {
		case len(page) == limit:
			return pageReply(c, "servers", page, limit)
		case !s.isListedFor(c), s.deleted && !withDeleted, slices.ContainsFunc(filters, func(keep func(*server) bool) bool { return !keep(s) }):
		case c.Path == "/servers/detail":
			page = append(page, n.serverView(c, s))
		default:
			s.markSeen()
			page = append(page, api.Object{"id": s.ID, "name": s.Name, "links": links(c, "/servers/"+s.ID)})
		}
	}
	return pageReply(c, "servers", page, limit)
}

// serverFilter returns what a query parameter selects, a refusal, or neither
// for one that Nova ignores from an ordinary user.
func (n *Service) serverFilter(c *api.Call, key string) (func(*server) bool, api.Reply) {
	value := c.LastValue(key)
	honouredFrom := 1
	switch key {
	case "name":
		_, invalid := regexp.Compile(value)
		// On MySQL, Nova escapes every bar, and the match ignores case.
		re, err := regexp.Compile("(?i)" + strings.ReplaceAll(value, "|", `\|`))
		if value == "" || invalid != nil || err != nil || strings.Contains(value, "(?-i)") {
			return nil, badParameter(key, value)
		}
		return func(s *server) bool { return re.MatchString(s.Name) }, api.Reply{}
	case "ip":
		return func(s *server) bool { return n.hasAddress(s, value) }, api.Reply{}
	case "status":
		return statusFilter(c)
	case "flavor":
		return func(s *server) bool { return s.flavor.ID == value }, api.Reply{}
	case "tags", "tags-any", "not-tags", "not-tags-any":
		if c.Microversion < tagsSince {
			return nil, api.Reply{}
		}
		return tagFilter(key, c.Query[key]), api.Reply{}
	case "changes-since":
		since, err := time.Parse(time.RFC3339, value)
		if err != nil {
			if since, err = time.Parse("2006-01-02T15:04:05", value); err != nil {
				return nil, badParameter(key, value)
			}
		}
		return func(s *server) bool { return !s.updated.Truncate(time.Second).Before(since) }, api.Reply{}
	case "all_tenants":
		if slices.Contains([]string{"0", "false", "no", "off", "f", "n"}, strings.ToLower(value)) {
			return nil, api.Reply{}
		}
		return nil, refuse(http.StatusForbidden, "Policy doesn't allow os_compute_api:servers:index:get_all_tenants to be performed.")
	case "limit", "marker", "uuid", "host", "node", "deleted", "project_id", "tenant_id", "display_name", "description", "access_ip_v4", "access_ip_v6":
		return nil, api.Reply{}

	case "image", "reservation_id", "sort_key", "sort_dir":
	case "ip6":
		honouredFrom = 5
	case "changes-before":
		honouredFrom = 66
	case "locked":
		honouredFrom = 73
	case "availability_zone", "config_drive", "key_name", "created_at", "launched_at", "terminated_at", "power_state", "task_state", "vm_state", "progress", "user_id":
		honouredFrom = 83
	case "hostname":
		honouredFrom = 90
	default:
		if c.Microversion >= 75 {
			return nil, badParameter(key, value)
		}
		return nil, api.Reply{}
	}
	if c.Microversion >= honouredFrom {
		return nil, c.NotImplemented("the parameter " + key)
	}
	return nil, api.Reply{}
}

func statusFilter(c *api.Call) (func(*server) bool, api.Reply) {
	wanted := map[string]bool{}
	for _, status := range c.Query["status"] {
		status = strings.ToUpper(status)
		if _, _, known := serverStates(status); known {
			wanted[status] = true
		}
	}
	switch {
	case len(wanted) == 0 && c.Microversion >= 38:
		return nil, refuse(http.StatusBadRequest, "Invalid status value")
	case len(wanted) == 1 && wanted["DELETED"]:
		return nil, refuse(http.StatusForbidden, "Only administrators may list deleted instances")
	}
	return func(s *server) bool { return wanted[s.Status] }, api.Reply{}
}

// hasAddress looks for a substring, since Nova leaves this filter to Neutron.
func (n *Service) hasAddress(s *server, part string) bool {
	return slices.ContainsFunc(n.ports(s), func(p *neutron.PortInfo) bool {
		return slices.ContainsFunc(p.FixedIPs, func(ip neutron.FixedIP) bool { return strings.Contains(ip.Address.String(), part) })
	})
}

// serverStates returns the VM state and power state that go with a status.
func serverStates(status string) (vm string, power int, known bool) {
	switch status {
	case "ACTIVE", "REBOOT", "HARD_REBOOT", "REBUILD", "MIGRATING", "RESIZE", "REVERT_RESIZE", "PASSWORD":
		return "active", 1, true
	case "BUILD":
		return "building", 0, true
	case "SHUTOFF":
		return "stopped", 4, true
	case "PAUSED":
		return "paused", 3, true
	case "SUSPENDED":
		return "suspended", 7, true
	case "RESCUE":
		return "rescued", 1, true
	case "VERIFY_RESIZE":
		return "resized", 1, true
	case "SOFT_DELETED":
		return "soft-delete", 4, true
	case "SHELVED", "SHELVED_OFFLOADED":
		return strings.ToLower(status), 4, true
	case "ERROR", "DELETED":
		return strings.ToLower(status), 0, true
	}
	return strings.ToLower(status), 0, false
}

// defaultImageID is the image of a server that a test adds.
const defaultImageID = "5f3c9a1e-7b2d-4c86-9e40-1d8a6b0c2f57"

func (n *Service) serverView(c *api.Call, s *server) api.Object {
	s.markSeen()
	vm, power, _ := serverStates(s.Status)
	v := api.Object{
		"id": s.ID, "name": s.Name, "status": s.Status, "tenant_id": s.ProjectID, "user_id": n.opts.UserID,
		"metadata": s.Metadata, "hostId": "", "flavor": s.flavor.embedded(c), "addresses": n.addresses(s),
		"image":   api.Object{"id": s.image, "links": []api.Object{api.Link("bookmark", c.Root+"/images/"+s.image)}},
		"created": s.created.UTC().Format(time.RFC3339), "updated": s.updated.UTC().Format(time.RFC3339),
		"accessIPv4": s.AccessIPv4, "accessIPv6": s.AccessIPv6, "links": links(c, "/servers/"+s.ID),
		"key_name": nil, "config_drive": "", "progress": 0, "security_groups": []api.Object{{"name": "default"}},
		"OS-DCF:diskConfig": "MANUAL", "OS-EXT-AZ:availability_zone": s.Zone,
		"OS-EXT-STS:vm_state": vm, "OS-EXT-STS:power_state": power, "OS-EXT-STS:task_state": nil,
		"OS-SRV-USG:launched_at": s.created.UTC().Format("2006-01-02T15:04:05.000000"), "OS-SRV-USG:terminated_at": nil,
		"os-extended-volumes:volumes_attached": s.volumeViews(c),
	}
	if s.booting {
		v["addresses"], v["OS-EXT-AZ:availability_zone"], v["OS-SRV-USG:launched_at"] = api.Object{}, "", nil
	} else if s.Zone != "" {
		v["hostId"] = fmt.Sprintf("%x", sha256.Sum224([]byte(s.ProjectID+s.Zone+s.Host)))
	}
	if s.image == "" { // booted from a volume
		v["image"] = ""
	}
	if s.Fault != "" && s.Status == "ERROR" {
		v["fault"] = api.Object{"code": http.StatusInternalServerError, "message": s.Fault, "created": v["updated"]}
	}
	if s.keyName != "" {
		v["key_name"] = s.keyName
	}
	if s.TaskState != "" {
		v["OS-EXT-STS:task_state"] = s.TaskState
	}
	since := func(microversion int, key string, value any) {
		if c.Microversion >= microversion {
			v[key] = value
		}
	}
	since(9, "locked", false)
	since(19, "description", nil)
	since(tagsSince, "tags", append([]string{}, s.Tags...))
	since(63, "trusted_image_certificates", nil)
	since(73, "locked_reason", nil)
	since(100, "scheduler_hints", s.hints)
	if c.Microversion >= 90 {
		v["OS-EXT-SRV-ATTR:hostname"] = hostname(s.Name)
	}
	return v
}

// hostname is what Nova makes of a server's name.
func hostname(name string) string {
	host := strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune(" _.-", r):
			return '-'
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		}
		return -1
	}, strings.ToLower(name))
	return strings.Trim(host[:min(len(host), 63)], "-")
}

type serverAddress struct {
	Version int        `json:"version"`
	Addr    netip.Addr `json:"addr"`
	Type    string     `json:"OS-EXT-IPS:type"`
	MAC     string     `json:"OS-EXT-IPS-MAC:mac_addr"`
}

// addresses has a floating address under the name of its port's network.
func (n *Service) addresses(s *server) map[string][]serverAddress {
	byNetwork := map[string][]serverAddress{}
	for _, p := range n.ports(s) {
		add := func(a netip.Addr, kind string) {
			byNetwork[p.NetworkName] = append(byNetwork[p.NetworkName], serverAddress{api.IPVersion(a), a, kind, p.MAC})
		}
		for _, ip := range p.FixedIPs {
			add(ip.Address, "fixed")
		}
		for _, a := range p.FloatingIPs {
			add(a, "floating")
		}
	}
	return byNetwork
}
