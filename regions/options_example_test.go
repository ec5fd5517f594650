package regions_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

type wireLog func(*http.Request) (*http.Response, error)

func (f wireLog) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A wire log works with a private CA too.
func ExampleOptions_wrapTransport() {
	cloud, err := openstacktest.Start(openstacktest.Options{TLS: true})
	if err != nil {
		log.Fatal(err)
	}
	defer cloud.Close()

	pool, _ := regions.New(cloud.Config(), regions.Options{
		WrapTransport: func(next http.RoundTripper) http.RoundTripper {
			return wireLog(func(req *http.Request) (*http.Response, error) {
				fmt.Println(req.Method, req.URL.Scheme)
				return next.RoundTrip(req)
			})
		},
	})
	_, err = pool.Default().Compute(context.Background())
	fmt.Println(err)
	// Output:
	// POST https
	// <nil>
}

// A vendor gets its tokens from a service of its own.
func ExampleOptions_login() {
	cloud, _ := twoRegions()
	defer cloud.Close()
	east := cloud.Region("east")
	east.AddServer("worker-1")
	cfg := &config.Config{Regions: []config.Region{{
		KeystoneRegion: "east", Auth: config.Auth{URL: east.URL(openstacktest.Identity), External: true},
	}}}

	pool, _ := regions.New(cfg, regions.Options{
		Login: func(_ context.Context, req regions.LoginRequest) (regions.Token, error) {
			fmt.Println("logging in to", req.Region.Name())
			// A real one asks the vendor's service, with req.Client.
			return regions.Token{ID: east.Auth(openstacktest.AuthToken).Token}, nil
		},
	})
	for range 2 {
		_, _, err := pool.FindServerByName(context.Background(), "worker-1")
		fmt.Println(err)
		east.RevokeTokens()
	}
	// Output:
	// logging in to east
	// <nil>
	// logging in to east
	// <nil>
}

// After a few failures, requests to a service are not sent for a while. That is worth a retry, as a 503 is.
func ExampleErrPaused() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	cloud.Region("east").Fail(openstacktest.Fault{Service: openstacktest.Compute, Status: http.StatusServiceUnavailable})

	ctx := context.Background()
	_, _, _ = pool.FindServerByName(ctx, "worker-1")
	_, _, err := pool.FindServerByName(ctx, "worker-1")
	fmt.Println("try again later:", errors.Is(err, regions.ErrPaused))
	fmt.Println("correct the credentials:", errors.Is(err, regions.ErrLoginRefused))
	// Output:
	// try again later: true
	// correct the credentials: false
}
