package instances_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/config"
)

func TestAddresses(t *testing.T) {
	ip, prefix := netip.MustParseAddr, netip.MustParsePrefix
	twoNetworks := func(s *server) {
		s.Ports = []port{
			{ID: "port-1", Network: "private", FixedIPs: ips("fd00::5", "10.1.0.5"), FloatingIP: ip("203.0.113.5")},
			{ID: "port-2", Network: "backup", FixedIPs: ips("10.2.0.5", "10.2.0.4")},
		}
	}
	trunk := func(s *server) {
		s.Ports = []port{{FixedIPs: ips("10.1.0.5"), Subports: []port{
			{Network: "vlan-b", FixedIPs: ips("10.3.0.5")},
			{Network: "vlan-a", FixedIPs: ips("10.4.0.5")},
		}}}
	}
	access := func(s *server) {
		s.Ports = []port{{FixedIPs: ips("10.1.0.5"), FloatingIP: ip("203.0.113.5")}}
		s.AccessIPv4, s.AccessIPv6 = ip("203.0.113.5"), ip("2001:db8::5")
		s.Metadata = map[string]string{"hostname": "a.example.org"}
	}
	for name, c := range map[string]struct {
		server   func(*server)
		settings config.Networking
		want     string
	}{
		"ports by ID, IPv4 first, then floating": {
			server: twoNetworks,
			want:   "InternalIP 10.1.0.5, InternalIP fd00::5, InternalIP 10.2.0.4, InternalIP 10.2.0.5, ExternalIP 203.0.113.5",
		},
		"IPv6 off": {
			twoNetworks, config.Networking{IPv6Disabled: true},
			"InternalIP 10.1.0.5, InternalIP 10.2.0.4, InternalIP 10.2.0.5, ExternalIP 203.0.113.5",
		},
		"public network": {
			twoNetworks, config.Networking{PublicNetworkNames: []string{"backup"}},
			"InternalIP 10.1.0.5, InternalIP fd00::5, ExternalIP 10.2.0.4, ExternalIP 10.2.0.5, ExternalIP 203.0.113.5",
		},
		"internal network": {
			twoNetworks, config.Networking{InternalNetworkNames: []string{"backup"}},
			"InternalIP 10.2.0.4, InternalIP 10.2.0.5, ExternalIP 203.0.113.5",
		},
		"excluded network, with its floating IP": {
			twoNetworks, config.Networking{ExcludedNetworkNames: []string{"private"}, PublicNetworkNames: []string{"private"}},
			"InternalIP 10.2.0.4, InternalIP 10.2.0.5",
		},
		"excluded subport": {
			trunk, config.Networking{ExcludedNetworkNames: []string{"vlan-a"}},
			"InternalIP 10.1.0.5, InternalIP 10.3.0.5",
		},
		"sort order": {
			twoNetworks, config.Networking{AddressSortOrder: []netip.Prefix{prefix("203.0.113.0/24"), prefix("10.2.0.0/16")}},
			"ExternalIP 203.0.113.5, InternalIP 10.2.0.4, InternalIP 10.2.0.5, InternalIP 10.1.0.5, InternalIP fd00::5",
		},
		"a port that is down comes last": {
			server: func(s *server) { twoNetworks(s); s.Ports[0].Status = "DOWN" },
			want:   "InternalIP 10.2.0.4, InternalIP 10.2.0.5, InternalIP 10.1.0.5, InternalIP fd00::5, ExternalIP 203.0.113.5",
		},
		"access addresses and hostname, no duplicate": {
			server: access,
			want:   "InternalIP 10.1.0.5, ExternalIP 203.0.113.5, ExternalIP 2001:db8::5, Hostname a.example.org",
		},
		"access addresses, IPv6 off": {
			access, config.Networking{IPv6Disabled: true},
			"InternalIP 10.1.0.5, ExternalIP 203.0.113.5, Hostname a.example.org",
		},
		"trunk": {
			server: trunk,
			want:   "InternalIP 10.1.0.5, InternalIP 10.4.0.5, InternalIP 10.3.0.5",
		},
		"trunk, filtered": {
			trunk, config.Networking{InternalNetworkNames: []string{"private"}, PublicNetworkNames: []string{"vlan-b"}},
			"InternalIP 10.1.0.5, ExternalIP 10.3.0.5",
		},
		"no ports": {server: func(s *server) { s.Ports = nil }},
	} {
		for order, arrange := range map[string]func(*server){"as given": func(*server) {}, "reversed": reverse} {
			run(t, name+"/"+order, oneRegion, func(w *world) {
				w.restart(func(cfg *config.Config) { cfg.Regions[0].Networking = c.settings })
				assert.Equal(w, c.want, w.addresses(w.east.AddServer("a", c.server, arrange)))
			})
		}
	}

	run(t, "filters apply to a port that Nova has yet to report", oneRegion, func(w *world) {
		w.restart(func(c *config.Config) { c.Regions[0].Networking.InternalNetworkNames = []string{"private"} })
		s := w.east.AddServer("a", func(s *server) { s.Ports[0].FixedIPs = ips("10.1.0.5") })
		w.exists(registered("", s.ID))
		w.east.UpdateServer(s.ID, func(s *server) {
			s.Ports = append(s.Ports, port{Network: "backup"}, port{FixedIPs: ips("10.1.0.6")})
		})
		assert.ElementsMatch(w, []string{"InternalIP 10.1.0.5", "InternalIP 10.1.0.6"}, strings.Split(w.addresses(s), ", "))
	})
}

func reverse(s *server) {
	slices.Reverse(s.Ports)
	for _, p := range s.Ports {
		slices.Reverse(p.FixedIPs)
		slices.Reverse(p.Subports)
	}
}

func (w *world) addresses(s server) string {
	var all []string
	for _, a := range w.metadata(registered("", s.ID)).NodeAddresses {
		all = append(all, string(a.Type)+" "+a.Address)
	}
	return strings.Join(all, ", ")
}
