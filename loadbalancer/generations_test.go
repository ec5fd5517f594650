package loadbalancer_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// generation is the form in which one range of releases left a Service's things.
// In its names, {A} is the in-tree name, {LB} the later one, and {i} a port's index.
type generation struct {
	release                               string
	name, listener, pool, monitor, member string
	// lbaas says that it ran on Neutron-LBaaS too, and tagged that it wrote tags and load-balancer-id.
	lbaas, tagged bool
	// groups makes the security group as it did on Octavia.
	groups func(*rig, *corev1.Service, openstacktest.LoadBalancer)
}

var (
	inTreeForm   = generation{"in-tree", "{A}", "listener_{A}_{i}", "pool_{A}_{i}", "monitor_{A}_{i}", "member_{A}_{i}_{node}", true, false, (*rig).guardVIPByHand}
	untaggedForm = generation{"1.14 to 1.18", "{LB}", "listener_{i}_{LB}", "pool_{i}_{LB}", "monitor_{i}_{LB})", "member_{i}_{node}_{LB}_", true, false, (*rig).tagNodesByHand}
	currentForm  = generation{"1.29 on", "{LB}", "listener_{i}_{LB}", "pool_{i}_{LB}", "monitor_{i}_{LB}", "{node}", false, true, (*rig).openNodesByHand}

	generations = []generation{
		inTreeForm,
		{"in-tree, then 1.23 on", "{A}", "listener_{A}_{i}", "pool_{A}_{i}", "monitor_{i}_{LB}", "{node}", false, true, (*rig).openNodesByHand},
		untaggedForm,
		{"1.21 to 1.22", "{LB}", "", "TCP_{port}_pool", "", "{node}", false, false, (*rig).tagNodesByHand},
		{"1.23 to 1.24", "{LB}", "", "TCP_{port}_pool", "", "{node}", false, true, (*rig).tagNodesByHand},
		{"1.25 to 1.28", "{LB}", "listener_{i}_{LB}", "pool_{i}_{LB}", "monitor_{port}_{LB}", "{node}", false, true, (*rig).tagNodesByHand},
		currentForm,
	}
)

// inEachGeneration runs a test in east, for each generation on each backend that it had.
func inEachGeneration(t *testing.T, test func(*rig, generation)) {
	for _, g := range generations {
		t.Run(g.release+"/Octavia", func(t *testing.T) { onRig(t, in("east"), func(r *rig) { test(r, g) }) })
		if g.lbaas {
			t.Run(g.release+"/Neutron-LBaaS", func(t *testing.T) { onLBaaS(t, func(r *rig) { test(r, g) }) })
		}
	}
}

// inherit makes a running Service with ports 80 and 443, and all that a generation made for it.
func (r *rig) inherit(g generation, name string, edits ...func(*corev1.Service)) openstacktest.LoadBalancer {
	r.reconfigure(func(c *config.LoadBalancer) { c.CreateMonitor = new(true) })
	east, svc := r.cloud.Region("east"), kubesim.Balanced(name, 80, 443)
	for _, edit := range edits {
		edit(svc)
	}
	r.submit(svc)
	svc = r.Service(name)
	b := east.AddLoadBalancer(r.balancerByHand(g, svc))
	ip := openstacktest.FloatingIP{PortID: b.PortID}
	if g.name != "{A}" {
		ip.Description = "Floating IP for " + b.Description
	}
	r.publishByHand(g, name, b.ID, east.AddFloatingIP(ip).Address)
	if manages := r.cfg.Regions[0].LoadBalancer.ManageSecurityGroups; manages && b.NeutronLBaaS {
		r.guardVIPByHand(svc, b)
	} else if manages {
		g.groups(r, svc, b)
	}
	pass(time.Hour)
	return b
}

func (r *rig) publishByHand(g generation, name, id string, address netip.Addr) {
	r.EditService(name, func(svc *corev1.Service) {
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
		if g.tagged {
			annotated("load-balancer-id=" + id)(svc)
		}
	})
}

func (r *rig) balancerByHand(g generation, svc *corev1.Service) openstacktest.LoadBalancer {
	tag := "kube_service_" + r.cluster + "_default_" + svc.Name
	names := strings.NewReplacer("{A}", ("a" + strings.ReplaceAll(string(svc.UID), "-", ""))[:32], "{LB}", tag)
	b := openstacktest.LoadBalancer{Name: names.Replace(g.name), Description: "Kubernetes external service default/" + svc.Name + " from cluster " + r.cluster}
	if g.name == "{A}" {
		b.Description = "Kubernetes external service " + b.Name
	}
	if g.tagged {
		b.Tags = []string{tag}
	}
	subnet := r.cloud.Region("east").Network("private").Subnets[0]
	for i, port := range svc.Spec.Ports {
		name := func(form string) string {
			return strings.NewReplacer("{i}", fmt.Sprint(i), "{port}", fmt.Sprint(port.Port)).Replace(names.Replace(form))
		}
		pool := &openstacktest.Pool{Name: name(g.pool), Monitor: &openstacktest.Monitor{Name: name(g.monitor), Delay: 5, Timeout: 3, MaxRetries: 1}}
		for _, node := range r.nodes() {
			pool.Members = append(pool.Members, openstacktest.Member{
				Name: strings.ReplaceAll(name(g.member), "{node}", node.Name), SubnetID: subnet.ID,
				Address: r.servers[node.Name].Ports[0].FixedIPs[0], Port: int(port.NodePort),
			})
		}
		b.Listeners = append(b.Listeners, openstacktest.Listener{Name: name(g.listener), Port: int(port.Port), Tags: b.Tags, Pool: pool})
	}
	return b
}

var stockEgress = []openstacktest.SecurityGroupRule{{Egress: true}, {Egress: true, IPv6: true}}

func (r *rig) groupByHand(svc *corev1.Service, rules []openstacktest.SecurityGroupRule) string {
	return r.cloud.Region("east").AddSecurityGroup(openstacktest.SecurityGroup{Name: "lb-sg-" + string(svc.UID) + "-default-" + svc.Name, Rules: rules}).ID
}

// guardVIPByHand puts the group on the balancer's port, and has the Nodes' own admit it.
func (r *rig) guardVIPByHand(svc *corev1.Service, b openstacktest.LoadBalancer) {
	east, everyone := r.cloud.Region("east"), netip.MustParsePrefix("0.0.0.0/0")
	rules := append([]openstacktest.SecurityGroupRule{
		{Protocol: "icmp", PortMin: 3, PortMax: 4, RemotePrefix: everyone},
		{Protocol: "icmp", PortMin: 2, IPv6: true, RemotePrefix: netip.MustParsePrefix("::/0")},
	}, stockEgress...)
	for _, p := range svc.Spec.Ports {
		rules = append(rules, openstacktest.SecurityGroupRule{Protocol: "tcp", PortMin: int(p.Port), PortMax: int(p.Port), RemotePrefix: everyone})
	}
	id, nodes := r.groupByHand(svc, rules), openstacktest.SecurityGroup{Name: "default"}
	east.UpdatePort(b.PortID, func(p *openstacktest.Port) { p.SecurityGroups = []string{id} })
	for _, p := range svc.Spec.Ports {
		for _, ipv6 := range []bool{false, true} {
			nodes.Rules = append(nodes.Rules, openstacktest.SecurityGroupRule{Protocol: "tcp", PortMin: int(p.NodePort), PortMax: int(p.NodePort), IPv6: ipv6, RemoteGroupID: id})
		}
	}
	east.AddSecurityGroup(nodes)
}

func (r *rig) openNodesByHand(svc *corev1.Service, _ openstacktest.LoadBalancer) {
	r.groupNodesByHand(svc, false)
}

// tagNodesByHand also leaves the group its egress rules, and tags the ports with its ID.
func (r *rig) tagNodesByHand(svc *corev1.Service, _ openstacktest.LoadBalancer) {
	r.groupNodesByHand(svc, true)
}

func (r *rig) groupNodesByHand(svc *corev1.Service, old bool) {
	east := r.cloud.Region("east")
	var rules []openstacktest.SecurityGroupRule
	for _, p := range svc.Spec.Ports {
		rules = append(rules, openstacktest.SecurityGroupRule{
			Protocol: "tcp", PortMin: int(p.NodePort), PortMax: int(p.NodePort), RemotePrefix: east.Network("private").Subnets[0].Prefix,
		})
	}
	if old {
		rules = append(rules, stockEgress...)
	}
	id := r.groupByHand(svc, rules)
	for _, server := range r.servers {
		east.UpdatePort(server.Ports[0].ID, func(p *openstacktest.Port) {
			p.SecurityGroups = append(p.SecurityGroups, id)
			if old {
				p.Tags = append(p.Tags, id)
			}
		})
	}
}
