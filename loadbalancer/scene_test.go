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

// scene is a world whose region east has a choice of networks, and that is
// configured by the text of a cloud.conf.
type scene struct {
	*world
	east *openstacktest.Region
	// ids has the ID of each network, subnet, port and certificate, by name.
	ids map[string]string
}

func inScene(t *testing.T, name string, opts openstacktest.Options, test func(*scene)) {
	t.Helper()
	opts.Latency = time.Millisecond // Events are named by their time, so two at one instant would be one.
	t.Run(name, func(t *testing.T) {
		inWorld(t, opts, func(w *world) {
			east := w.cloud.Region("east")
			s := &scene{w, east, map[string]string{"secret": east.AddSecret(), "container": east.AddContainer()}}
			subnet := func(name, cidr string, tags ...string) openstacktest.Subnet {
				return openstacktest.Subnet{Name: name, Prefix: netip.MustParsePrefix(cidr), Tags: tags}
			}
			s.note(east.Network("public"))
			s.note(east.Network("private"))
			s.ids["nodes"] = east.Network("private").Subnets[0].ID
			s.note(east.AddNetwork(openstacktest.Network{Name: "front", Subnets: []openstacktest.Subnet{subnet("front4", "172.20.0.0/24")}}))
			s.note(east.AddNetwork(openstacktest.Network{Name: "back", Subnets: []openstacktest.Subnet{subnet("back4", "172.21.0.0/24")}}))
			s.note(east.AddNetwork(openstacktest.Network{
				ID: "ffffffff-ffff-4fff-8fff-ffffffffffff", Name: "outer", External: true, Subnets: []openstacktest.Subnet{
					subnet("red", "192.0.2.0/26", "a"), subnet("green", "192.0.2.64/26", "a", "b"), subnet("blue", "192.0.2.128/26"),
				},
			}))
			s.ids["port"] = east.AddPort(openstacktest.Port{Network: "front"}).ID
			test(s)
		})
	})
}

func (s *scene) note(n openstacktest.Network) {
	s.ids[n.Name] = n.ID
	for _, subnet := range n.Subnets {
		s.ids[subnet.Name] = subnet.ID
	}
}

// expand replaces each <name> by its ID.
func (s *scene) expand(text string) string {
	for name, id := range s.ids {
		text = strings.ReplaceAll(text, "<"+name+">", id)
	}
	return text
}

func (s *scene) expandAll(texts ...string) (all []string) {
	for _, text := range texts {
		all = append(all, s.expand(text))
	}
	return all
}

// run restarts the controller with these lines under [LoadBalancer], in every region.
func (s *scene) run(lines ...string) {
	s.t.Helper()
	const login = "[Global]\nauth-url=https://keystone.example/v3\nuser-id=u\npassword=p\ntenant-id=t\n[LoadBalancer]\n"
	cfg, err := config.Parse([]byte(login+s.expand(strings.Join(lines, "\n"))), config.Options{})
	require.NoError(s.t, err)
	s.configure(func(c *config.LoadBalancer) { *c = cfg.Regions[0].LoadBalancer })
	s.cfg.ResyncPeriod = cfg.ResyncPeriod
	s.start()
}

// web creates the Service web, and annotate edits it.
func (s *scene) web(annotations ...string) { s.create(service("web", s.expandAll(annotations...)...)) }

func (s *scene) annotate(annotations ...string) {
	s.edit("web", annotated(s.expandAll(annotations...)...))
}

func (s *scene) lb() openstacktest.LoadBalancer {
	s.t.Helper()
	return s.balancer("east")
}

// port returns the listener of a port, which has a pool.
func (s *scene) port(number int) openstacktest.Listener {
	s.t.Helper()
	all := s.lb().Listeners
	i := slices.IndexFunc(all, func(l openstacktest.Listener) bool { return l.Port == number && l.Pool != nil })
	require.GreaterOrEqual(s.t, i, 0, "no port %d: %s", number, s.events("web"))
	return all[i]
}

// ports describes each listener as PORT:PROTOCOL/POOL[/MONITOR].
func (s *scene) ports() string {
	var all []string
	for _, l := range s.lb().Listeners {
		text := fmt.Sprintf("%d:%s/%s", l.Port, l.Protocol, l.Pool.Protocol)
		if l.Pool.Monitor != nil {
			text += "/" + l.Pool.Monitor.Type
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (s *scene) members() string { return strings.Join(memberNames(s.port(80)), " ") }

// subnetName returns the name of a subnet of ours, "nodes" for that of the Nodes.
func (s *scene) subnetName(id string) string {
	for name, known := range s.ids {
		if known == id && id != s.ids["nodes"] {
			return name
		}
	}
	return strings.ReplaceAll(id, s.ids["nodes"], "nodes")
}

func (s *scene) vipSubnet() string    { return s.subnetName(s.lb().SubnetID) }
func (s *scene) memberSubnet() string { return s.subnetName(s.port(80).Pool.Members[0].SubnetID) }

// reachedAt names where the published address is from: "vip", "public" or a subnet of "outer".
func (s *scene) reachedAt() string {
	s.t.Helper()
	b, published := s.lb(), s.Addresses("web")
	require.NotEmpty(s.t, published, s.events("web"))
	for _, ip := range s.east.FloatingIPs() {
		if ip.PortID != b.PortID {
			continue
		}
		require.Equal(s.t, ip.Address.String(), published[0])
		for _, subnet := range s.east.Network("outer").Subnets {
			if subnet.Prefix.Contains(ip.Address) {
				return subnet.Name
			}
		}
		return ip.Network
	}
	require.Equal(s.t, b.VIP.String(), published[0])
	return "vip"
}

// ingress describes the first entry of the status, with IP for the balancer's address.
func (s *scene) ingress() string {
	s.t.Helper()
	svc := s.Service("web")
	require.NotEmpty(s.t, svc.Status.LoadBalancer.Ingress, s.events("web"))
	first := svc.Status.LoadBalancer.Ingress[0]
	text := first.IP + first.Hostname
	if first.IPMode != nil {
		text += " " + string(*first.IPMode)
	}
	return strings.ReplaceAll(text, svc.Annotations[prefix+"load-balancer-address"], "IP")
}

// rules describes those of the groups that Services have made.
func (s *scene) rules() (all []string) {
	for _, g := range s.east.SecurityGroups() {
		for _, r := range g.Rules {
			source := r.RemotePrefix.String()
			if r.RemotePrefix == s.east.Network("private").Subnets[0].Prefix {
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
func (s *scene) count(method, part string) int {
	return len(slices.DeleteFunc(s.writes(), func(w string) bool { return !strings.HasPrefix(w, method) || !strings.Contains(w, part) }))
}
