package openstacktest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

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
