// Package light is a machine controller's first test.
package light

import (
	"testing"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

func TestFindsAServerAndMakesItsGroup(t *testing.T) {
	cloud := openstacktest.New(t, "east", "west")
	id := must(providerid.New("", cloud.Region("west").AddServer("worker-1").ID))
	pool := must(regions.New(&config.Config{Regions: cloud.Config().Regions}, regions.Options{}))

	server, region, err := pool.FindServer(t.Context(), id)
	if err != nil || server.Name != "worker-1" || region.Name() != "west" {
		t.Fatalf("got %v in %v, error %v", server, region, err)
	}
	_, created, err := servergroups.Ensure(t.Context(), must(region.Compute(t.Context())), servergroups.Spec{Name: "control-plane"})
	if err != nil || !created {
		t.Fatalf("created is %t, error %v", created, err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
