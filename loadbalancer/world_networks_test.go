package loadbalancer_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	internalAnnotation = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	rangesAnnotation   = "service.beta.kubernetes.io/load-balancer-source-ranges"
)

// withNetworks is inWorld, as a parallel subtest, for a region east that has a choice of networks, and certificates.
func withNetworks(t *testing.T, name string, opts openstacktest.Options, test func(*world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		inWorld(t, opts, func(w *world) {
			east := w.east
			w.ids = map[string]string{"secret": east.AddSecret(), "container": east.AddContainer()}
			subnet := func(name, cidr string, tags ...string) openstacktest.Subnet {
				return openstacktest.Subnet{Name: name, Prefix: netip.MustParsePrefix(cidr), Tags: tags}
			}
			w.noteNetwork(east.Network("public"))
			w.noteNetwork(east.Network("private"))
			w.ids["nodes"] = east.Network("private").Subnets[0].ID
			w.noteNetwork(east.AddNetwork(openstacktest.Network{Name: "front", Subnets: []openstacktest.Subnet{subnet("front4", "172.20.0.0/24")}}))
			w.noteNetwork(east.AddNetwork(openstacktest.Network{Name: "back", Subnets: []openstacktest.Subnet{subnet("back4", "172.21.0.0/24")}}))
			w.noteNetwork(east.AddNetwork(openstacktest.Network{
				ID: "ffffffff-ffff-4fff-8fff-ffffffffffff", Name: "outer", External: true, Subnets: []openstacktest.Subnet{
					subnet("red", "192.0.2.0/26", "a"), subnet("green", "192.0.2.64/26", "a", "b"), subnet("blue", "192.0.2.128/26"),
				},
			}))
			w.ids["port"] = east.AddPort(openstacktest.Port{Network: "front"}).ID
			test(w)
		})
	})
}

func (w *world) noteNetwork(n openstacktest.Network) {
	w.ids[n.Name] = n.ID
	for _, subnet := range n.Subnets {
		w.ids[subnet.Name] = subnet.ID
	}
}

// expand replaces each <name> by its ID.
func (w *world) expand(text string) string {
	for name, id := range w.ids {
		text = strings.ReplaceAll(text, "<"+name+">", id)
	}
	return text
}

func (w *world) expandAll(texts ...string) (all []string) {
	for _, text := range texts {
		all = append(all, w.expand(text))
	}
	return all
}

// run restarts the controller with these lines under [LoadBalancer], in every region.
func (w *world) run(lines ...string) {
	w.t.Helper()
	const login = "[Global]\nauth-url=https://keystone.example/v3\nuser-id=u\npassword=p\ntenant-id=t\n[LoadBalancer]\n"
	cfg, err := config.Parse([]byte(login+w.expand(strings.Join(lines, "\n"))), config.Options{})
	require.NoError(w.t, err)
	if lb := &cfg.Regions[0].LoadBalancer; lb.ReleaseDelay == nil {
		lb.ReleaseDelay = new(time.Duration(0))
	}
	w.configure(func(c *config.LoadBalancer) { *c = cfg.Regions[0].LoadBalancer })
	w.cfg.ResyncPeriod = cfg.ResyncPeriod
	w.start()
}

// web creates the Service web, and annotate edits it.
func (w *world) web(annotations ...string) { w.create(service("web", w.expandAll(annotations...)...)) }

func (w *world) annotate(annotations ...string) {
	w.edit("web", annotated(w.expandAll(annotations...)...))
}

func (w *world) eastBalancer() openstacktest.LoadBalancer {
	w.t.Helper()
	return w.balancer("east")
}

// port returns the listener of a port, which has a pool.
func (w *world) port(number int) openstacktest.Listener {
	w.t.Helper()
	all := w.eastBalancer().Listeners
	i := slices.IndexFunc(all, func(l openstacktest.Listener) bool { return l.Port == number && l.Pool != nil })
	require.GreaterOrEqual(w.t, i, 0, "no port %d: %s", number, w.events("web"))
	return all[i]
}

// ports describes each listener as PORT:PROTOCOL/POOL[/MONITOR] or, without a pool, as PORT:PROTOCOL[RANGES].
func (w *world) ports() string {
	var all []string
	for _, l := range w.eastBalancer().Listeners {
		if l.Pool == nil {
			all = append(all, fmt.Sprintf("%d:%s%s", l.Port, l.Protocol, l.AllowedCIDRs))
			continue
		}
		text := fmt.Sprintf("%d:%s/%s", l.Port, l.Protocol, l.Pool.Protocol)
		if l.Pool.Monitor != nil {
			text += "/" + l.Pool.Monitor.Type
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (w *world) members() string { return strings.Join(memberNames(w.port(80)), " ") }

// subnetName returns the name of a subnet of ours, "nodes" for that of the Nodes.
func (w *world) subnetName(id string) string {
	for name, known := range w.ids {
		if known == id && id != w.ids["nodes"] {
			return name
		}
	}
	return strings.ReplaceAll(id, w.ids["nodes"], "nodes")
}

func (w *world) vipSubnet() string    { return w.subnetName(w.eastBalancer().SubnetID) }
func (w *world) memberSubnet() string { return w.subnetName(w.port(80).Pool.Members[0].SubnetID) }

// reachedAt names where the published address is from: "vip", "public" or a subnet of "outer".
func (w *world) reachedAt() string {
	w.t.Helper()
	b, published := w.eastBalancer(), w.Addresses("web")
	require.NotEmpty(w.t, published, w.events("web"))
	for _, ip := range w.east.FloatingIPs() {
		if ip.PortID != b.PortID {
			continue
		}
		require.Equal(w.t, ip.Address.String(), published[0])
		for _, subnet := range w.east.Network("outer").Subnets {
			if subnet.Prefix.Contains(ip.Address) {
				return subnet.Name
			}
		}
		return ip.Network
	}
	require.Equal(w.t, b.VIP.String(), published[0])
	return "vip"
}

// ingress describes the first entry of the status, with IP for the balancer's address.
func (w *world) ingress() string {
	w.t.Helper()
	svc := w.Service("web")
	require.NotEmpty(w.t, svc.Status.LoadBalancer.Ingress, w.events("web"))
	first := svc.Status.LoadBalancer.Ingress[0]
	text := first.IP + first.Hostname
	if first.IPMode != nil {
		text += " " + string(*first.IPMode)
	}
	return strings.ReplaceAll(text, svc.Annotations[prefix+"load-balancer-address"], "IP")
}

// rules describes those of the groups that Services have made.
func (w *world) rules() (all []string) {
	for _, g := range w.east.SecurityGroups() {
		for _, r := range g.Rules {
			source := r.RemotePrefix.String()
			if r.RemotePrefix == w.east.Network("private").Subnets[0].Prefix {
				source = "nodes"
			}
			if g.Name != "default" {
				all = append(all, fmt.Sprintf("%s %d %s", r.Protocol, r.PortMin, source))
			}
		}
	}
	slices.Sort(all)
	return all
}

// count returns how many writes since ResetRequests have this method, and this in their path.
func (w *world) count(method, part string) int {
	return len(slices.DeleteFunc(w.writes(), func(w string) bool { return !strings.HasPrefix(w, method) || !strings.Contains(w, part) }))
}
