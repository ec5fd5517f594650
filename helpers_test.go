package regionstack_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// world is a cluster on a fake OpenStack, inside a synctest bubble.
type world struct {
	*kubesim.Cluster
	t         *testing.T
	openstack *openstacktest.Cloud
}

func newWorld(t *testing.T, opts openstacktest.Options) *world {
	opts.InMemory = true
	return &world{Cluster: kubesim.New(), t: t, openstack: openstacktest.NewWithOptions(t, opts)}
}

// installations returns regions that each have their own Keystone.
func installations(names ...string) (opts openstacktest.Options) {
	for _, name := range names {
		opts.Regions = append(opts.Regions, openstacktest.RegionOptions{Name: name, Installation: name})
	}
	return opts
}

// start runs a controller manager until stop, or the end of the test.
func (w *world) start(cfg *config.Config) (stop func()) {
	w.t.Helper()
	cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: w.openstack.Transport()}})
	require.NoError(w.t, err)
	stop = w.Start(cloud, kubesim.Options{})
	w.t.Cleanup(func() {
		stop()
		pass(2 * time.Minute) // Requests that outlive their callers time out.
	})
	return stop
}

// pass moves the fake clock on, and lets all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// requests leaves out logins and version documents.
func (w *world) requests() []openstacktest.Request {
	return slices.DeleteFunc(w.openstack.Requests(), func(r openstacktest.Request) bool { return r.Kind != openstacktest.KindAPI })
}

func (w *world) nodeNames() (names []string) {
	for _, node := range w.Nodes() {
		names = append(names, node.Name)
	}
	return names
}
