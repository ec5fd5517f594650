//go:build e2e && linux

package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
)

// TestClusterFalseAlarms makes Leases look overdue while both sites serve. Its pauses are the faults, so they take real time.
func TestClusterFalseAlarms(t *testing.T) {
	// aftermath is the time in which a wrong withdrawal would follow the end of a fault.
	const aftermath = 16 * time.Second
	c := newRealCluster(t)
	web := c.service(t, "web")
	web.write(t, annotated("region", "*"), annotated("lb-provider", "ovn"), listening(tcp(80)), toItsPods, withLocalTraffic)
	c.deploy(t, web, c.nodes[c.east][0], c.nodes[c.west][0])
	c.awaitOVNMonitors(t)
	c.awaitBothRegions(t, web)

	step(t, "a region's kubelets are silent for 45 s", func(t *testing.T) {
		web.watchForWithdrawals(t, c.cluster)
		_, quiet := c.sitesByLeader(t)
		signalKubelets := func(signal string) {
			c.client.Run(t, "pkill", "-"+signal, "-f", "^kubelet .*/nodes/"+quiet.name+"-")
		}
		signalKubelets("STOP")
		resume := sync.OnceFunc(func() { signalKubelets("CONT") })
		defer resume()
		await(t, "a silence of 45 s", func() bool {
			isLongEnough := false
			for _, node := range c.nodes[quiet] {
				isLongEnough = isLongEnough || time.Since(c.renewalOf(t, node.Name)) >= 45*time.Second
			}
			return isLongEnough
		})
		resume()
		time.Sleep(aftermath)
	})
	for _, process := range []string{"kube-apiserver", "kube-etcd"} {
		step(t, process+" pauses for 40 s", func(t *testing.T) {
			web.watchForWithdrawals(t, c.cluster)
			_, oldLeader := c.leader(t)
			c.Signal(t, "STOP", process)
			time.Sleep(40 * time.Second)
			c.Signal(t, "CONT", process)
			await(t, "a new leader", func() bool { _, leader := c.leader(t); return leader != oldLeader })
			time.Sleep(aftermath)
		})
	}
	step(t, "our watch of the Leases stalls", func(t *testing.T) {
		// No packet filter can stall one watch of a connection. So a controller in this process stands in for the chart's.
		const set = "daemonset/openstack-cloud-controller-manager"
		c.kubectl(t, "patch", "--namespace=kube-system", set, `--patch={"spec":{"template":{"spec":{"nodeSelector":{"nowhere":"true"}}}}}`)
		t.Cleanup(func() { c.kubectl(t, "rollout", "undo", "--namespace=kube-system", set) })
		await(t, "the chart's Pods to go", func() bool {
			return c.daemonSet(t).Status.CurrentNumberScheduled+c.daemonSet(t).Status.NumberMisscheduled == 0
		})
		cfg, err := config.Parse([]byte(c.logins(t)), config.Options{})
		require.NoError(t, err)
		stall := &leaseStall{}
		c.startInProcess(t, cfg, regionstack.Options{LoadBalancer: loadbalancer.Options{Dial: c.ControlPlane().Dial}}, func(client *rest.Config) { client.Wrap(stall.wrap) })
		web.watchForWithdrawals(t, c.cluster)
		await(t, "renewals to be seen", func() bool { return stall.reads.Load() > 8 })
		stall.isOn.Lock()
		time.Sleep(30 * time.Second)
		stall.isOn.Unlock()
		time.Sleep(aftermath)
		assert.Greater(t, stall.reads.Load(), int32(12))
	})
}

// leaseStall holds back what the API server sends about Leases, while isOn is locked.
type leaseStall struct {
	isOn  sync.RWMutex
	reads atomic.Int32
}

func (s *leaseStall) wrap(next http.RoundTripper) http.RoundTripper { return stalledTransport{s, next} }

type stalledTransport struct {
	stall *leaseStall
	next  http.RoundTripper
}

func (t stalledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(request)
	if err == nil && strings.HasSuffix(request.URL.Path, "/leases") {
		reply.Body = stalledBody{reply.Body, t.stall}
	}
	return reply, err
}

type stalledBody struct {
	io.ReadCloser
	stall *leaseStall
}

func (b stalledBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.stall.isOn.RLock()
	defer b.stall.isOn.RUnlock()
	b.stall.reads.Add(1)
	return n, err
}
