package instances_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const (
	noSuchServer = "0b5e1c52-7c0e-4b53-9d3c-6f1f0a8e2d11"
	regionLabel  = corev1.LabelTopologyRegion
	// cacheLife is longer than anything is cached but names and regions.
	cacheLife = 31 * time.Second
)

type (
	server = openstacktest.Server
	port   = openstacktest.Port
	fault  = openstacktest.Fault
	layout = []openstacktest.RegionOptions
)

var (
	oneRegion   = layout{{Name: "east"}}
	oneKeystone = layout{{Name: "east"}, {Name: "west"}}
	// twoClouds are independent installations that both call themselves RegionOne.
	twoClouds = layout{
		{Name: "east", KeystoneRegion: "RegionOne", Installation: "a"},
		{Name: "west", KeystoneRegion: "RegionOne", Installation: "b"},
	}
)

// world is a fake cloud and the Instances under test.
type world struct {
	*testing.T
	*instances.Instances
	cloud      *openstacktest.Cloud
	east, west *openstacktest.Region
}

// run runs a subtest on a fake clock.
func run(t *testing.T, name string, of layout, test func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t, cloud: openstacktest.NewWithOptions(t, openstacktest.Options{Regions: of, InMemory: true})}
			w.east = w.cloud.Region(of[0].Name)
			w.west = w.cloud.Region(of[len(of)-1].Name)
			w.restart()
			test(w)
			time.Sleep(5 * time.Minute) // Logins and probes outlive their callers.
		})
	})
}

// Context keeps the log of the outages that tests cause out of their output.
func (w *world) Context() context.Context { return logr.NewContext(w.T.Context(), logr.Discard()) }

// restart replaces the Instances with one that remembers nothing.
func (w *world) restart(edits ...func(*config.Config)) {
	cfg := w.cloud.Config()
	for _, edit := range edits {
		edit(cfg)
	}
	pool, err := regions.New(cfg, regions.Options{Transport: w.cloud.Transport()})
	require.NoError(w, err)
	w.Instances = instances.New(pool, instances.Options{})
}

func onlyEast(c *config.Config)    { c.Regions = c.Regions[:1] }
func partialView(c *config.Config) { c.PartialView = true }

func (w *world) exists(node *corev1.Node) {
	w.Helper()
	exists, err := w.InstanceExists(w.Context(), node)
	require.NoError(w, err)
	assert.True(w, exists)
}

func (w *world) absent(node *corev1.Node) {
	w.Helper()
	exists, err := w.InstanceExists(w.Context(), node)
	require.NoError(w, err)
	assert.False(w, exists)
	_, err = w.InstanceMetadata(w.Context(), node)
	assert.ErrorIs(w, err, cloudprovider.InstanceNotFound)
}

// unknown requires that every method fails, with these words, and none calls the server gone.
func (w *world) unknown(node *corev1.Node, words ...string) {
	w.Helper()
	_, existsErr := w.InstanceExists(w.Context(), node)
	down, shutdownErr := w.InstanceShutdown(w.Context(), node)
	_, metadataErr := w.InstanceMetadata(w.Context(), node)
	assert.False(w, down)
	for _, err := range []error{existsErr, shutdownErr, metadataErr} {
		require.Error(w, err)
		assert.NotErrorIs(w, err, cloudprovider.InstanceNotFound)
		for _, word := range append(words, node.Name) {
			assert.ErrorContains(w, err, word)
		}
	}
}

// unknownAs is unknown for an error of a certain kind.
func (w *world) unknownAs(kind error, node *corev1.Node, words ...string) {
	w.Helper()
	w.unknown(node, words...)
	_, err := w.InstanceExists(w.Context(), node)
	assert.ErrorIs(w, err, kind)
}

func (w *world) metadata(node *corev1.Node) *cloudprovider.InstanceMetadata {
	w.Helper()
	metadata, err := w.InstanceMetadata(w.Context(), node)
	require.NoError(w, err)
	require.NotNil(w, metadata)
	return metadata
}

// calls returns and forgets the API calls so far, as "region path".
func (w *world) calls() []string {
	synctest.Wait()
	var calls []string
	for _, r := range w.cloud.Requests() {
		if r.Kind == openstacktest.KindAPI {
			calls = append(calls, r.Region+" "+r.Path)
		}
	}
	w.cloud.ResetRequests()
	return calls
}

// registered returns an initialised Node, with labels given as keys and values.
func registered(region, serverID string, labels ...string) *corev1.Node {
	node := joining("node-1", "", labels...)
	node.Spec = corev1.NodeSpec{ProviderID: "openstack://" + region + "/" + serverID}
	return node
}

// joining returns a Node as its kubelet has just made it.
func joining(name, systemUUID string, labels ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Now(), Labels: map[string]string{}}}
	node.Spec.Taints = []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider, Effect: corev1.TaintEffectNoSchedule}}
	node.Status.NodeInfo.SystemUUID = systemUUID
	for pair := range slices.Chunk(labels, 2) {
		node.Labels[pair[0]] = pair[1]
	}
	return node
}

func withReady(node *corev1.Node, status corev1.ConditionStatus) *corev1.Node {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}
	return node
}

func ips(addresses ...string) []netip.Addr {
	var parsed []netip.Addr
	for _, a := range addresses {
		parsed = append(parsed, netip.MustParseAddr(a))
	}
	return parsed
}
