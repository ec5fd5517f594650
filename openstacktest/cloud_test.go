package openstacktest_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestBadOptions(t *testing.T) {
	type regions = []openstacktest.RegionOptions
	for want, opts := range map[string]openstacktest.Options{
		"must not be negative":         {PageSize: -1},
		"needs a Name":                 {Regions: regions{{}}},
		"two regions have this Name":   {Regions: regions{{Name: "a"}, {Name: "a", Installation: "x"}}},
		"give it another Installation": {Regions: regions{{Name: "a"}, {Name: "b", KeystoneRegion: "a"}}},
		`MaxMicroversion is "2.x"`:     {Regions: regions{{Name: "a", MaxMicroversion: "2.x"}}},
	} {
		_, err := openstacktest.Start(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestInstallations(t *testing.T) {
	cloud, east := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{
		{Name: "east"}, {Name: "west"}, {Name: "edge", KeystoneRegion: "east", Installation: "edge"},
	}})
	regions := cloud.Config().Regions
	assert.Equal(t, []string{"", "", "edge"}, []string{regions[0].Alias, regions[1].Alias, regions[2].Alias})
	assert.Equal(t, "east", regions[2].KeystoneRegion)
	assert.Equal(t, regions[0].Auth, regions[1].Auth)
	assert.NotEqual(t, regions[0].Auth.Password, regions[2].Auth.Password)
	assert.NotEqual(t, cloud.Region("east").ProjectID(), cloud.Region("edge").ProjectID())

	server := cloud.Region("east").AddServer("a")
	for region, want := range map[string]int{"east": 200, "west": 404, "edge": 401} {
		east.region = cloud.Region(region)
		assert.Equal(t, want, east.status(compute, "/servers/"+server.ID), region)
	}
	assert.NotEqual(t, server.Ports[0].FixedIPs, cloud.Region("west").AddServer("a").Ports[0].FixedIPs)
	assert.PanicsWithValue(t, `openstacktest: the cloud has no region "north"`, func() { cloud.Region("north") })
}

func TestDropFromCatalog(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	listed := func(region string, service openstacktest.Service) bool {
		a, err := c.login()
		require.NoError(t, err)
		return strings.Contains(a.body, `"`+cloud.Region(region).URL(service)+`"`)
	}
	restore := c.region.DropFromCatalog(compute)
	assert.False(t, listed("east", compute))
	assert.True(t, listed("east", network))
	assert.True(t, listed("west", compute))
	assert.Equal(t, 200, c.status(compute, "/servers"))
	restore()
	assert.True(t, listed("east", compute))
}

func TestTokensEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, c := inMemory(t, openstacktest.Options{TokenTTL: time.Minute})
		time.Sleep(time.Minute - 1)
		assert.Equal(t, 200, c.status(compute, "/servers"))
		time.Sleep(time.Nanosecond)
		assert.Equal(t, 401, c.status(compute, "/servers"))

		c = connect(t, cloud, "RegionOne")
		c.region.RevokeTokens()
		assert.Equal(t, 401, c.status(network, "/v2.0/ports"))
	})
}

func TestMaxMicroversion(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "old", MaxMicroversion: "2.38"}}})
	var document struct{ Version struct{ Version string } }
	c.read(compute, "/", &document)
	assert.Equal(t, "2.38", document.Version.Version)
	assert.Equal(t, 200, c.status(compute, "/servers", "OpenStack-API-Version", "compute 2.38"))
	assert.Equal(t, 406, c.status(compute, "/servers", "OpenStack-API-Version", "compute 2.39"))
}

func TestRequests(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	login := cloud.Requests()[0]
	assert.Equal(t, openstacktest.KindLogin, login.Kind)
	assert.Positive(t, login.RequestBytes)
	cloud.ResetRequests()

	c.status(network, "")
	c.status(network, "/internal/v2.0/ports")
	a, err := c.get(compute, "/"+c.region.ProjectID()+"/servers/detail?name=a", "User-Agent", "test")
	require.NoError(t, err)
	log := cloud.Requests()
	require.Len(t, log, 3)
	assert.Equal(t, openstacktest.KindDiscovery, log[0].Kind)
	assert.Equal(t, config.InterfaceInternal, log[1].Interface)
	assert.Equal(t, "RegionOne network GET /ports", log[1].String())
	assert.Equal(t, openstacktest.Request{
		Region: "RegionOne", Service: compute, Interface: config.InterfacePublic, Kind: openstacktest.KindAPI,
		Method: "GET", Path: "/servers/detail", Query: url.Values{"name": {"a"}}, UserAgent: "test", Status: 200, ResponseBytes: len(a.body),
	}, log[2])
}

type recorder struct {
	testing.TB
	cleanup func()
	errors  []string
}

func (r *recorder) Cleanup(f func())  { r.cleanup = f }
func (r *recorder) Error(args ...any) { r.errors = append(r.errors, fmt.Sprint(args...)) }

func TestUnknownCallFailsTheTest(t *testing.T) {
	inner := &recorder{TB: t}
	_, c := inMemory(inner, openstacktest.Options{})
	a, err := c.get(compute, "/os-hypervisors")
	require.NoError(t, err)
	assert.Equal(t, 501, a.status)
	assert.Contains(t, a.body, "openstacktest does not implement")
	assert.Equal(t, 501, c.status(compute, "/os-hypervisors"))
	assert.Equal(t, 501, c.status(network, "/v2.0/ports?sort_key=name"))
	inner.cleanup()
	assert.Equal(t, []string{
		"openstacktest does not implement this call: compute GET /os-hypervisors; answer it with Region.Handle",
		"openstacktest does not implement the parameter sort_key: network GET /ports; " +
			"use Region.Wrap to take that out of the request, or to answer such requests yourself",
	}, inner.errors)
}

func TestTransportReachesOnlyItsCloud(t *testing.T) {
	c := connect(t, openstacktest.New(t), "RegionOne")
	c.region = openstacktest.New(t).Region("RegionOne")
	_, err := c.get(compute, "/")
	assert.ErrorContains(t, err, "this cloud does not listen on")
}

func TestTLS(t *testing.T) {
	test := func(t *testing.T, memory bool) {
		cloud := openstacktest.NewWithOptions(t, openstacktest.Options{InMemory: memory, ClientCertificate: true})
		c, settings := connect(t, cloud, "RegionOne"), cloud.Config().Regions[0].TLS
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM([]byte(settings.CAPEM)))
		certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		require.NoError(t, err)
		try := func(settings *tls.Config) error {
			c.transport = &http.Transport{DialContext: cloud.Transport().(*http.Transport).DialContext, TLSClientConfig: settings}
			_, err := c.get(compute, "/servers")
			return err
		}
		assert.ErrorContains(t, try(&tls.Config{RootCAs: x509.NewCertPool()}), "unknown authority")
		assert.Error(t, try(&tls.Config{RootCAs: roots}))
		assert.NoError(t, try(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}))
		cloud.Close()
		assert.NoFileExists(t, settings.KeyFile)
	}
	t.Run("loopback", func(t *testing.T) { test(t, false) })
	t.Run("in memory", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, true) }) })
}

// A bubble fails if a goroutine outlives it, so this shows that Close ends them all.
func TestCloseEndsIdleAndHeldConnections(t *testing.T) {
	for _, secure := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cloud, c := inMemory(t, openstacktest.Options{TLS: secure})
			own := cloud.Transport().(*http.Transport).Clone()
			for _, service := range []openstacktest.Service{identity, network} {
				resp, err := (&http.Client{Transport: own}).Head(c.region.URL(service))
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
			}
			c.region.Fail(openstacktest.Fault{Frozen: true})
			status := make(chan int)
			go func() { status <- c.status(compute, "/servers") }()
			synctest.Wait()
			start := time.Now()
			cloud.Close()
			assert.Zero(t, <-status)
			assert.Zero(t, time.Since(start))
			assert.Zero(t, c.status(compute, "/servers"))
		})
	}
}
