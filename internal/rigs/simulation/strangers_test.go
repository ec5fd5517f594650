package simulation_test

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest"
)

// foreign is what others have in a region, as they left it.
type foreign struct {
	balancers map[string]openstacktest.LoadBalancer
	addresses map[string]openstacktest.FloatingIP
	groups    map[string]openstacktest.SecurityGroup
	ports     map[string]openstacktest.Port
	server    openstacktest.Server
	// nodeGroups are on the port of each of our Nodes.
	nodeGroups []string
}

// addStrangers adds what other clusters, also called "kubernetes", would have under our names.
func (w *world) addStrangers(r *region) {
	r.foreign.server = r.AddServer("their-node")
	theirNode := r.foreign.server.Ports[0]
	r.foreign.nodeGroups = theirNode.SecurityGroups
	r.AddServer(pick(w, nodeNames...), func(s *openstacktest.Server) { s.ProjectID = r.OtherProjectID() })

	for _, service := range serviceNames {
		name, uid := "kube_service_kubernetes_default_"+service, uuid.NewString()
		description := "Kubernetes external service default/" + service + " from cluster kubernetes"
		b := openstacktest.LoadBalancer{Name: name, Description: description, NeutronLBaaS: r.backend == lbaas, Listeners: []openstacktest.Listener{{
			Name: "listener_0_" + name, Port: 10, Pool: &openstacktest.Pool{
				Name: "pool_0_" + name, Members: []openstacktest.Member{{Address: theirNode.FixedIPs[0], Port: 31010}},
			},
		}}}
		ip := openstacktest.FloatingIP{Description: "Floating IP for " + description}
		hash := sha256.Sum256([]byte("default/" + service))
		mark := fmt.Sprintf("regionstack_%x_%s", hash[:8], uid)
		if !b.NeutronLBaaS {
			b.Tags = []string{name}
		}

		kind := pick(w, "nothing", "a marked balancer", "an unmarked balancer", "a loose floating IP", "a security group")
		switch kind {
		case "a marked balancer":
			if b.NeutronLBaaS {
				b.Description += " " + mark
			} else {
				b.Tags = append(b.Tags, mark)
			}
			fallthrough
		case "an unmarked balancer":
			ip.PortID = r.AddLoadBalancer(b).PortID
			fallthrough
		case "a loose floating IP":
			r.AddFloatingIP(ip)
		case "a security group":
			r.foreign.nodeGroups = append(r.foreign.nodeGroups, r.AddSecurityGroup(openstacktest.SecurityGroup{
				Name: "lb-sg-" + uid + "-default-" + service, Description: "Security Group for default/" + service + " Service LoadBalancer in cluster kubernetes",
				Rules: []openstacktest.SecurityGroupRule{{Protocol: "tcp", PortMin: 31999, PortMax: 31999, RemotePrefix: netip.MustParsePrefix("192.0.2.0/24")}},
			}).ID)
		}
		w.logf("in %s, a stranger's %s has %s", r.Name(), service, kind)
	}
	r.foreign.balancers, r.foreign.addresses = byID(r.LoadBalancers(), balancerID), byID(r.FloatingIPs(), addressID)
	r.foreign.groups, r.foreign.ports = byID(r.SecurityGroups(), groupID), byID(r.Ports(), portID)
}

func balancerID(b openstacktest.LoadBalancer) string { return b.ID }
func addressID(ip openstacktest.FloatingIP) string   { return ip.ID }
func groupID(g openstacktest.SecurityGroup) string   { return g.ID }
func portID(p openstacktest.Port) string             { return p.ID }

func byID[T any](all []T, id func(T) string) map[string]T {
	index := make(map[string]T, len(all))
	for _, one := range all {
		index[id(one)] = one
	}
	return index
}
