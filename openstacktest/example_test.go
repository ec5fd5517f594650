package openstacktest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/dns/v2/zones"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/dns"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// In a test, openstacktest.New(t, "east") replaces Start and Close.
func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	east := cloud.Region("east")
	worker := east.AddServer("worker-1")

	ctx, auth := context.Background(), east.Auth(openstacktest.AuthApplicationCredential)
	provider, err := openstack.AuthenticatedClient(ctx, gophercloud.AuthOptions{
		IdentityEndpoint:            auth.URL,
		ApplicationCredentialID:     auth.ApplicationCredentialID,
		ApplicationCredentialSecret: string(auth.ApplicationCredentialSecret),
	})
	if err != nil {
		panic(err)
	}
	nova, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: "east"})
	if err != nil {
		panic(err)
	}

	east.Fail(openstacktest.Fault{Status: http.StatusServiceUnavailable, Times: 1})
	for range 2 {
		if server, err := servers.Get(ctx, nova, worker.ID).Extract(); err == nil {
			fmt.Println(server.Name, server.Status, worker.Ports[0].FixedIPs)
		} else {
			fmt.Println("unavailable:", gophercloud.ResponseCodeIs(err, http.StatusServiceUnavailable))
		}
	}
	// Output:
	// unavailable: true
	// worker-1 ACTIVE [10.1.0.2]
}

// logIn stands for code under test that takes a clouds.yaml.
func logIn(cloudsYAML []byte, name string) (*gophercloud.ProviderClient, gophercloud.EndpointOpts) {
	cfg, err := config.Parse(cloudsYAML, config.Options{Clouds: []string{name}})
	if err != nil {
		panic(err)
	}
	auth := cfg.Regions[0].Auth
	provider, err := openstack.AuthenticatedClient(context.Background(), gophercloud.AuthOptions{
		IdentityEndpoint: auth.URL, Username: auth.Username, Password: string(auth.Password),
		DomainName: auth.UserDomainName, TenantName: auth.ProjectName,
	})
	if err != nil {
		panic(err)
	}
	return provider, gophercloud.EndpointOpts{Region: cfg.Regions[0].KeystoneRegion}
}

func ExampleCloud_CloudsYAML() {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	id := cloud.Region("east").AddImage(openstacktest.Image{Name: "node", Tags: []string{"v1.34"}}).ID

	glance, err := openstack.NewImageV2(logIn(cloud.CloudsYAML(), "east"))
	if err != nil {
		panic(err)
	}
	image, err := images.Get(context.Background(), glance, id).Extract()
	if err != nil {
		panic(err)
	}
	fmt.Println(image.Name, image.Tags, image.Status)
	// Output: node [v1.34] active
}

// The fake has no DNS service, until a test adds one.
func ExampleRegion_Handle() {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	east := cloud.Region("east")
	east.Handle("dns", "GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"versions": [{"id": "v2.0", "status": "CURRENT"}]}`)
	})
	east.Handle("dns", "GET /v2/zones/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id": %q, "name": "example.org."}`, r.PathValue("id"))
	})

	designate, err := openstack.NewDNSV2(logIn(cloud.CloudsYAML(), "east"))
	if err != nil {
		panic(err)
	}
	zone, err := zones.Get(context.Background(), designate, "42").Extract()
	if err != nil {
		panic(err)
	}
	fmt.Println(zone.ID, zone.Name)
	// Output: 42 example.org.
}

// The fake does not know the field dns_name, so the wrapper takes it out of the request.
func ExampleRegion_Wrap() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	region := cloud.Region("RegionOne")
	region.Wrap(openstacktest.Networking, "POST /ports", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		var body map[string]map[string]json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			panic(err)
		}
		delete(body["port"], "dns_name")
		changed, _ := json.Marshal(body)
		r.Body = io.NopCloser(bytes.NewReader(changed))
		next.ServeHTTP(w, r)
	})

	neutron, err := openstack.NewNetworkV2(logIn(cloud.CloudsYAML(), "RegionOne"))
	if err != nil {
		panic(err)
	}
	opts := dns.PortCreateOptsExt{CreateOptsBuilder: ports.CreateOpts{NetworkID: region.Network("private").ID}, DNSName: "worker-1"}
	err = ports.Create(context.Background(), neutron, opts).Err
	fmt.Println(err, region.Ports()[0].FixedIPs)
	// Output: <nil> [10.1.0.2]
}

// The wrapper records the fake's reply, and changes one field of it.
func ExampleRegion_Wrap_reply() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	region := cloud.Region("RegionOne")
	region.Wrap(openstacktest.Compute, "GET /servers/{id}", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, strings.Replace(reply.Body.String(), `"progress":0`, `"progress":40`, 1))
	})

	nova, err := openstack.NewComputeV2(logIn(cloud.CloudsYAML(), "RegionOne"))
	if err != nil {
		panic(err)
	}
	server, err := servers.Get(context.Background(), nova, region.AddServer("worker-1").ID).Extract()
	if err != nil {
		panic(err)
	}
	fmt.Println(server.Name, server.Progress)
	// Output: worker-1 40
}

// The host has room for one large server, so the second one fails.
func ExampleRegion_SetHosts() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	region := cloud.Region("RegionOne")
	large := region.AddFlavor(openstacktest.Flavor{Name: "large", VCPUs: 8, RAMMiB: 16384, DiskGiB: 40})
	region.SetHosts(openstacktest.Host{Name: "only", VCPUs: 12})

	nova, err := openstack.NewComputeV2(logIn(cloud.CloudsYAML(), "RegionOne"))
	if err != nil {
		panic(err)
	}
	ctx, image := context.Background(), region.AddImage(openstacktest.Image{Name: "node"})
	for range 2 {
		server, err := servers.Create(ctx, nova, servers.CreateOpts{Name: "worker", FlavorRef: large.ID, ImageRef: image.ID}, nil).Extract()
		for err == nil && server.Status != "ACTIVE" && server.Status != "ERROR" {
			server, err = servers.Get(ctx, nova, server.ID).Extract()
		}
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s %q\n", server.Status, server.Fault.Message)
	}
	// Output:
	// ACTIVE ""
	// ERROR "No valid host was found. "
}

// A server's flavor says how much of the quota it uses.
func ExampleRegion_AddFlavor() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()
	region := cloud.Region("RegionOne")
	region.AddFlavor(openstacktest.Flavor{Name: "large", VCPUs: 8, RAMMiB: 16384, DiskGiB: 40})
	region.AddServer("worker-1", func(s *openstacktest.Server) { s.Flavor = "large" })
	region.SetQuota(openstacktest.Quota{Cores: 20})

	nova, err := openstack.NewComputeV2(logIn(cloud.CloudsYAML(), "RegionOne"))
	if err != nil {
		panic(err)
	}
	got, err := limits.Get(context.Background(), nova, nil).Extract()
	if err != nil {
		panic(err)
	}
	fmt.Println(got.Absolute.TotalCoresUsed, "of", got.Absolute.MaxTotalCores, "cores")
	// Output: 8 of 20 cores
}
