//go:build e2e && linux

package e2e_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replace runs `kubectl replace` with a manifest that has only these changes, and port 80.
func (c *cluster) replace(t *testing.T, s *service, changes ...change) {
	t.Helper()
	manifest := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{tcp(80)}},
	}
	for _, edit := range changes {
		edit(manifest)
	}
	data, err := json.Marshal(manifest)
	require.NoError(t, err)
	await(t, "a replace that meets no other write", func() bool {
		cmd := exec.Command(c.Kubectl(t), "--kubeconfig="+c.Kubeconfig(), "--cache-dir="+t.TempDir(), "replace", "-f", "-", "-o", "jsonpath={.metadata.annotations}")
		cmd.Stdin = bytes.NewReader(data)
		out, err := cmd.CombinedOutput()
		if bytes.Contains(out, []byte("Conflict")) {
			return false
		}
		require.NoError(t, err, "%s", out)
		require.NotContains(t, string(out), "placed-in", "the replace should wipe it")
		return true
	})
}

// TestReplace wipes the annotations of three Services in two regions.
func TestReplace(t *testing.T) {
	c := newCluster(t)
	east, west := c.site(t, "east"), c.site(t, "west")
	named, waiting, staying := c.service(t, "named", east, west), c.service(t, "waiting", east, west), c.service(t, "staying", east, west)
	all := []*service{named, waiting, staying}
	both, onlyEast, hostname := annotated("region", "east,west"), annotated("region", "east"), annotated("hostname", "web.example.com")
	nodes := []*servers.Server{c.server(t, "east"), c.server(t, "west")}
	c.start(t, launch{conf: c.bothRegions(t) + "[LoadBalancer]\nmanage-security-groups = true\n"})
	for _, server := range nodes {
		c.join(t, server)
	}
	named.write(t, listening(tcp(80)), both, hostname)
	waiting.write(t, listening(tcp(80)), both)
	staying.write(t, listening(tcp(80)), both)
	before := map[*service]map[string]string{}
	for _, s := range all {
		s.awaitCondition(t, "LoadBalancerSynced", "Synced")
		before[s] = s.recorded(t)
	}

	step(t, "a region is dropped from a Service with a hostname", func(t *testing.T) {
		c.replace(t, named, onlyEast, hostname)
		awaitEqual(t, "the clean-up of west", nil, func() []string { return named.leftovers(t, west) })
	})
	step(t, "west's APIs are down", func(t *testing.T) {
		c.Stop(t, "west", "octavia", "neutron")
		status := staying.get(t).Status.LoadBalancer
		waiting.write(t, onlyEast)
		waiting.awaitStatus(t, before[waiting]["load-balancer-address"])
		c.replace(t, waiting, onlyEast)
		c.replace(t, staying, both)
		for _, s := range []*service{waiting, staying} {
			awaitEqual(t, "the annotations of "+s.name, before[s], func() map[string]string { return s.recorded(t) })
			s.awaitCondition(t, "LoadBalancerSynced", "Unreachable")
		}
		assert.Equal(t, status, staying.get(t).Status.LoadBalancer)
	})
	step(t, "west is back", func(t *testing.T) {
		awaitEqual(t, "the clean-up of west", nil, func() []string { return waiting.leftovers(t, west) })
		for _, s := range all {
			s.awaitCondition(t, "LoadBalancerSynced", "Synced")
			assert.Equal(t, before[s]["load-balancer-address"], east.floatingIPAt(t, s.balancers(t, east)[0].VipPortID))
		}
		staying.awaitStatus(t, before[staying]["load-balancer-address"], before[staying]["load-balancer-address.west"])
	})
	step(t, "nothing is left", func(t *testing.T) { deleteAll(t, all, east, west) })
}

// recorded returns the annotations that say where the Service is, without their prefix.
func (s *service) recorded(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	for key, text := range s.get(t).Annotations {
		if name := strings.TrimPrefix(key, lbPrefix); name == "placed-in" || strings.HasPrefix(name, "load-balancer-") {
			all[name] = text
		}
	}
	return all
}

// deleteAll deletes Services at the same time, and expects them to leave nothing.
func deleteAll(t *testing.T, all []*service, sites ...*site) {
	t.Helper()
	for _, s := range all {
		require.NoError(t, s.api.Delete(t.Context(), s.name, metav1.DeleteOptions{}))
	}
	for _, s := range all {
		s.awaitGone(t)
	}
	for _, s := range all {
		assert.Empty(t, s.leftovers(t, sites...))
	}
}
