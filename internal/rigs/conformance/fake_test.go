package conformance_test

import (
	"net/netip"
	"testing"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestFake(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	c := &cloud{
		region: r.Name(), projectID: r.ProjectID(), prefix: "suite-", zone: "nova", floatingIP: "203.0.113.9",
		logins: map[openstacktest.AuthMode]config.Auth{}, servers: map[string]string{},
		deleteServer: r.DeleteServer, setPassword: r.SetPassword, revokeApplicationCredential: r.RevokeApplicationCredential,
	}
	c.limitRules = func(limit int) (restore func()) {
		r.SetQuota(openstacktest.Quota{SecurityGroupRules: limit})
		return func() { r.SetQuota(openstacktest.Quota{}) }
	}
	for _, mode := range []openstacktest.AuthMode{
		openstacktest.AuthPassword, openstacktest.AuthApplicationCredential, openstacktest.AuthApplicationCredentialByName,
		openstacktest.AuthTrust, openstacktest.AuthToken, openstacktest.AuthOtherProject,
	} {
		c.logins[mode] = r.Auth(mode)
	}
	storage, gone := c.prefix+"storage", c.prefix+"gone"
	c.storageID = r.AddNetwork(openstacktest.Network{Name: storage, NoRouter: true, NoMetadataPort: true, Subnets: []openstacktest.Subnet{
		{Prefix: netip.MustParsePrefix(storageV4)}, {Prefix: netip.MustParsePrefix(storageV6)},
	}}).ID
	c.goneFlavorID = r.FlavorID(gone)
	r.FlavorID("m1.large")
	r.FlavorID("m1.xlarge")
	r.AddServer("a stranger's")

	add := func(name string, edit ...func(*openstacktest.Server)) openstacktest.Server {
		s := r.AddServer(c.prefix+name, edit...)
		c.servers[name] = s.ID
		return s
	}
	add(plainName, func(s *openstacktest.Server) {
		s.Metadata["hostname"] = "one"
		s.AccessIPv4, s.AccessIPv6 = netip.MustParseAddr(accessIPv4), netip.MustParseAddr(accessIPv6)
		s.Ports[0].FloatingIP = netip.MustParseAddr(c.floatingIP)
	})
	c.subportID = add(trunkName, func(s *openstacktest.Server) {
		s.Ports = []openstacktest.Port{{Network: storage, Subports: []openstacktest.Port{{Network: storage}}}}
	}).Ports[0].Subports[0].ID
	add(stoppedName, func(s *openstacktest.Server) { s.Status, s.Flavor = "SHUTOFF", gone })
	add(oddName, func(s *openstacktest.Server) { s.Ports[0].Network = storage })
	r.DeleteServer(add(deletedName).ID)
	add(foreignName, func(s *openstacktest.Server) { s.ProjectID = r.OtherProjectID() })
	r.DeleteFlavor(gone)
	c.freePortID = r.AddPort(openstacktest.Port{}).ID

	run(t, c)
}
