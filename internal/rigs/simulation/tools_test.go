package simulation_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// This file has what tools and neighbours do to a cluster: wipes, late commits and sharing.

// replace makes an edit as `kubectl replace` does, which wipes the controller's annotations.
func (w *world) replace() bool {
	w.wipes = true
	defer func() { w.wipes = false }()
	return pick(w, w.withdraw, w.withdraw, w.spread, w.editPorts, w.flipMembers)()
}

// wipe leaves the ID with which a Service asks to share, until it is on that balancer.
func wipe(svc *corev1.Service) {
	asksToShare := svc.Annotations[prefix+"load-balancer-address"] == ""
	maps.DeleteFunc(svc.Annotations, func(key, _ string) bool {
		isOurs := key == keyPlacedIn || key == prefix+"resync" || strings.HasPrefix(key, prefix+"load-balancer-")
		return isOurs && (key != keyID || !asksToShare)
	})
}

func (w *world) delayCommit() bool {
	delay := pick(w, 3*time.Second, 20*time.Second, time.Minute)
	w.process.commitDelay.Store(int64(delay))
	w.logf("the next create of a balancer will get a 504, and commit after %v", delay)
	return true
}

// commitLate is a proxy that gives up on a create, while Octavia goes on with it.
func (w *world) commitLate(req *http.Request, delay time.Duration) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	late := req.Clone(context.Background())
	late.Body = io.NopCloser(bytes.NewReader(body))
	w.hasLateCommits.Store(true)
	w.lateCommitsUnderWay.Add(1)
	time.AfterFunc(delay, func() {
		defer w.lateCommitsUnderWay.Add(-1)
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if resp, err := w.cloud.Transport().RoundTrip(late.WithContext(ctx)); err == nil {
			_ = resp.Body.Close() // It holds nothing that could be lost.
		}
	})
	return &http.Response{StatusCode: http.StatusGatewayTimeout, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}

// mayHaveTwins is true once a second create for one Service can have been sent.
func (w *world) mayHaveTwins() bool { return !w.overlapEnds.IsZero() || w.hasLateCommits.Load() }

// deleteOrphans does an operator's part for a balancer that appeared after its Service had left the region.
// No pass can see such a one. It has never had a floating IP, and there can be none without a second create.
func (w *world) deleteOrphans() {
	if !w.mayHaveTwins() {
		return
	}
	for _, r := range w.regions {
		h := w.survey(r)
		for _, b := range h.balancers {
			isKnown := slices.ContainsFunc(w.services, func(s *service) bool {
				svc := w.kube.Service(s.name)
				return s.marks(b) && svc != nil && strings.Contains(svc.Annotations[keyPlacedIn], r.Name())
			})
			if !isKnown && len(h.addressesOn(b.PortID)) == 0 && !w.hasBeenRecorded[b.ID] {
				r.DeleteLoadBalancer(b.ID)
				w.logf("an operator deletes the orphan %s in %s", b.ID, r.Name())
			}
		}
	}
}

// neighbour is a Service of another cluster, on the balancer of its namesake in ours.
type neighbour struct {
	kube       *kubesim.Cluster
	region     *region
	name       string
	balancerID string
	address    string
}

const neighbourPort = 9

func (n *neighbour) tag() string { return "kube_service_neighbour_default_" + n.name }

// run lets the other cluster's controller work for a while. Nothing orders the writes
// of two clusters to one balancer's tags, so ours must be at rest meanwhile.
func (n *neighbour) run(w *world) {
	cfg := w.config()
	for i := range cfg.Regions {
		lb := &cfg.Regions[i].LoadBalancer
		lb.ManageSecurityGroups, lb.NeverManageSecurityGroups = false, true
	}
	cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: w.cloud.Transport()}})
	require.NoError(w.t, err)
	stop := n.kube.Start(cloud, kubesim.Options{ClusterName: "neighbour", MonitorPeriod: time.Hour})
	time.Sleep(time.Minute)
	stop()
}

func (w *world) shareWithNeighbour() bool {
	host, r := pick(w, w.services...), pick(w, w.regions...)
	if w.neighbour != nil || host == nil || host.held[r] == "" {
		return false
	}
	if r.backend == lbaas || r.hasOldOVN() || !w.isAtRest() {
		return false
	}
	n := &neighbour{kube: kubesim.New(), region: r, name: host.name, balancerID: w.servedBalancer(host, r), address: host.held[r]}
	n.kube.AddAPIService()
	node := kubesim.Joined("their-node", "openstack://"+r.Name()+"/"+r.foreign.server.ID)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: r.foreign.server.Ports[0].FixedIPs[0].String()}}
	n.kube.AddNode(node)
	svc := kubesim.Balanced(n.name, neighbourPort)
	svc.Annotations = map[string]string{keyRegion: r.Name(), keyID: n.balancerID, keyInternal: either(host.internal, "true", "false")}
	n.kube.AddService(svc)
	w.logf("another cluster's %s shares %s in %s", n.name, n.balancerID, r.Name())
	n.run(w)
	if got := n.kube.Addresses(n.name); !slices.Equal(got, []string{n.address}) {
		w.fail("neighbour not served", append(got, n.kube.Warnings(n.name)...)...)
	}
	host.shares = true
	w.neighbour = n
	return true
}

func (w *world) dismissNeighbour() {
	if n := w.neighbour; n != nil {
		w.logf("the other cluster's %s is deleted", n.name)
		w.neighbour = nil
		n.kube.DeleteService(n.name)
		n.run(w)
	}
}

// withoutNeighbour fails if the neighbour has lost anything, and returns what is ours.
func (w *world) withoutNeighbour(r *region, h holdings) holdings {
	n := w.neighbour
	if n == nil || n.region != r {
		return h
	}
	at := slices.IndexFunc(h.balancers, func(b openstacktest.LoadBalancer) bool { return b.ID == n.balancerID })
	if at < 0 {
		w.fail("foreign resource touched", "the neighbour's balancer has gone")
	}
	b := &h.balancers[at]
	theirs := where(b.Listeners, func(l openstacktest.Listener) bool {
		return slices.Equal(l.Tags, []string{n.tag()}) && l.Pool != nil && len(l.Pool.Members) == 1
	})
	isReachable := b.VIP.String() == n.address || len(h.addressesOn(b.PortID)) == 1
	if len(theirs) != 1 || !slices.Contains(b.Tags, n.tag()) || !isReachable {
		w.fail("foreign resource touched", "the neighbour has lost its listener, its tag or its address")
	}
	b.Listeners = where(b.Listeners, func(l openstacktest.Listener) bool { return l.Port != neighbourPort })
	if isOnlyTheirs := !strings.Contains(strings.Join(b.Tags, " "), "kube_service_kubernetes_"); isOnlyTheirs && len(b.Listeners) == 0 {
		h.balancers = slices.Delete(h.balancers, at, at+1)
	}
	return h
}
