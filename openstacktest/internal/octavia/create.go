package octavia

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const additionalVIPsSince = 26

func (o *dialect) createBalancer(c *api.Call) api.Reply {
	d := o.newDraft(c)
	body := d.body(balancerKind)
	t := &tree{extra: map[extraKey]any{}, LoadBalancer: LoadBalancer{ID: o.opts.IDs.New(), ProjectID: c.ProjectID, Created: time.Now()}}
	t.NeutronLBaaS = o.lbaas
	if cmp.Or(d.takeOwner(body), t.ProjectID) != t.ProjectID {
		d.fail(denyPolicy())
	}
	var listeners, pools, additional []api.Object
	if !o.lbaas {
		listeners, pools = d.takeObjects(body, "listeners"), d.takeObjects(body, "pools")
	}
	if o.minor >= additionalVIPsSince {
		additional = d.takeObjects(body, "additional_vips")
	}
	d.inOneCall = true
	d.apply(t.root(), body, creating)
	ips := d.planVIPs(t, additional)
	d.checkQuota(t, balancerKind)
	if d.denial != nil {
		return o.refuse(d.denial)
	}

	// Octavia checks the schema, makes the port, and only then checks the children.
	// If it refuses one of those, it forgets the balancer and leaves the port behind.
	if t.Provider == ovnProvider && o.minor < ovnDualStackSince {
		for _, ip := range ips[1:] {
			t.unallocatedVIPs = append(t.unallocatedVIPs, ip.subnet.ID)
		}
		ips = ips[:1]
	}
	t.VIP = ips[0].subnet.Prefix.Addr() // The children's rules need only the families of the addresses.
	for _, ip := range ips[1:] {
		t.AdditionalVIPs = append(t.AdditionalVIPs, ip.subnet.Prefix.Addr())
	}
	d.populate(t, listeners, pools)
	d.checkQuota(t, listenerKind, poolKind, memberKind, monitorKind)
	if !d.isMalformed {
		d.denial = cmp.Or(d.allocateVIPs(t, ips), d.denial)
	}
	if d.denial != nil {
		return o.refuse(d.denial)
	}
	o.create(t, d.outcomeOfCreate(t))
	return api.Reply{Status: http.StatusCreated, Body: api.Object{"loadbalancer": o.fullView(t.root())}}
}

// planVIPs returns the addresses that a new balancer asks for, the main one first.
func (d *draft) planVIPs(t *tree, additional []api.Object) []vipRequest {
	n := d.opts.Network
	missing := func(what, id string) []vipRequest {
		d.fail(deny(http.StatusBadRequest, "%s %s not found.", what, id))
		return nil
	}
	if t.PortID != "" {
		p := n.FindPort(t.PortID)
		if p == nil || p.ProjectID != t.ProjectID {
			return missing("Port", t.PortID)
		}
		if t.SubnetID == "" && !t.VIP.IsValid() && len(p.FixedIPs) != 1 || !t.useAddressOf(p) {
			d.fail(denyInvalid("VIP port's subnet could not be determined. Please specify either a VIP subnet or address."))
		}
	}
	first := n.FindSubnet(t.ProjectID, t.SubnetID, t.networkID)
	switch {
	case t.SubnetID == "" && t.networkID == "":
		d.fail(denyInvalid("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id."))
		return nil
	case first == nil && t.SubnetID == "":
		return missing("Network", t.networkID)
	case first == nil || t.networkID != "" && t.networkID != first.NetworkID:
		return missing("Subnet", t.SubnetID)
	case t.SubnetID == "" && t.VIP.IsValid():
		if first = d.opts.Network.SubnetHolding(first.NetworkID, t.VIP); first == nil {
			d.fail(denyInvalid("Supplied network does not contain a subnet for VIP address specified."))
			return nil
		}
	}
	ips := []vipRequest{{first, t.VIP}}
	for _, body := range additional {
		id, address := takeField[string](d, body, "subnet_id"), takeField[string](d, body, "ip_address")
		ip := vipRequest{subnet: n.FindSubnet(t.ProjectID, id, "")}
		ip.address, _ = netip.ParseAddr(address)
		switch {
		case id == "" || len(body) > 0 || address != "" && !ip.address.IsValid():
			d.failField("additional_vips", body)
		case ip.subnet == nil:
			return missing("Subnet", id)
		case ip.subnet.NetworkID != first.NetworkID:
			d.fail(denyInvalid("All VIP subnets must belong to the same network."))
		case slices.ContainsFunc(ips, func(other vipRequest) bool { return other.subnet.ID == ip.subnet.ID }):
			d.fail(denyInvalid("Duplicate VIP subnet(s) specified. Only one IP can be bound per subnet."))
		}
		ips = append(ips, ip)
	}
	return ips
}

// allocateVIPs gives a new balancer its ports and addresses.
func (d *draft) allocateVIPs(t *tree, ips []vipRequest) *denial {
	failure := func(why any) *denial {
		if isConflict := strings.Contains(fmt.Sprint(why), "already allocated"); isConflict && t.Provider != ovnProvider && d.minor >= octavia16Since {
			why = "ConflictException: 409"
		}
		return deny(http.StatusInternalServerError, "Provider '%s' reports error: %v", t.Provider, why)
	}
	for _, ip := range ips {
		if ip.address.IsValid() && !ip.subnet.Prefix.Contains(ip.address) {
			return failure("IP address " + ip.address.String() + " is not a valid IP for the specified subnet.")
		}
	}
	var onOwnPorts []vipRequest
	if t.Provider == ovnProvider {
		if t.PortID != "" { // ovn makes a second port with the address of the given one.
			return failure("IP address " + ips[0].address.String() + " already allocated in subnet " + ips[0].subnet.ID)
		}
		ips, onOwnPorts = ips[:1], ips[1:]
	}

	p := d.opts.Network.FindPort(t.PortID)
	if p == nil {
		var err error
		if p, err = d.addPort(t, vipPortOf(t, ips)); err != nil {
			return failure(err)
		}
	}
	t.VIP, t.SubnetID = ips[0].address, ips[0].subnet.ID
	t.useAddressOf(p)
	for i, ip := range ips[1:] {
		other := tree{LoadBalancer: LoadBalancer{VIP: ip.address, SubnetID: ip.subnet.ID}}
		if !other.useAddressOf(p) {
			d.failNotImplemented("an additional VIP that the given port lacks")
			return d.denial
		}
		t.AdditionalVIPs[i] = other.VIP
	}
	for i, ip := range onOwnPorts {
		if err := d.addOVNPort(t, i, ip); err != nil {
			return failure(err)
		}
	}
	return nil
}

// populate adds the children of a fully populated create. A listener's pool is
// either given in full, or named and given among the pools.
func (d *draft) populate(t *tree, listeners, pools []api.Object) {
	poolIDs := map[string]string{}
	addPool := func(parent part, body api.Object) {
		members, monitor := d.takeObjects(body, "members"), takeField[api.Object](d, body, "healthmonitor")
		p := d.addChild(parent, poolKind, body)
		if poolIDs[p.pool.Name] != "" {
			d.fail(denyInvalid("Pool names must be unique when creating a fully populated loadbalancer."))
		}
		poolIDs[p.pool.Name] = p.pool.ID
		for _, m := range members {
			d.addChild(p, memberKind, m)
		}
		if monitor != nil {
			d.addChild(p, monitorKind, monitor)
		}
	}
	for _, body := range pools {
		addPool(t.root(), body)
	}
	for _, body := range listeners {
		pool := takeField[api.Object](d, body, "default_pool")
		d.takePolicies(body)
		l := d.addChild(t.root(), listenerKind, body)
		switch name, _ := pool["name"].(string); {
		case pool == nil:
		case name == "":
			d.fail(denyInvalid("Pools must be named when creating a fully populated loadbalancer."))
		case len(pool) > 1:
			addPool(l, pool)
		case poolIDs[name] == "":
			d.fail(deny(http.StatusBadRequest, "Missing details for Pool object: %s", name))
		default:
			d.attach(l, poolIDs[name])
		}
	}
}
