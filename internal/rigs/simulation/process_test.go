package simulation_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

var errDead = errors.New("the process is dead")

// process is one life of the controller manager. Once it is dead, none of its
// requests reaches OpenStack or Kubernetes.
type process struct {
	*regionstack.Cloud
	w    *world
	life context.Context
	die  context.CancelFunc
	stop func()
	// commitDelay is a time.Duration. If it is set, the next create of a balancer commits so much later than it fails.
	commitDelay atomic.Int64

	mu     sync.Mutex
	writes []string
	// fatal is the number of the write that it does not live to make, or zero.
	fatal int
	// unanswered counts down to the write to OpenStack whose reply is lost.
	unanswered int
	// editions holds that of each Service in the framework's last Ensure or delete.
	editions map[types.UID]edition
}

// edition is one that the process was first called with at a time.
type edition struct {
	number int
	since  time.Time
}

func startProcess(w *world) *process {
	p := &process{w: w, editions: map[types.UID]edition{}}
	p.life, p.die = context.WithCancel(context.Background())
	var err error
	p.Cloud, err = regionstack.New(w.config(), regionstack.Options{Regions: regions.Options{Transport: p}, LoadBalancer: loadbalancer.Options{Dial: w.kubelets.Dial}})
	require.NoError(w.t, err)

	client := &fake.Clientset{}
	client.AddReactor("*", "*", p.react)
	client.AddWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		watcher, err := w.kube.Client.InvokesWatch(action)
		return true, watcher, err
	})
	p.stop = (&kubesim.Cluster{Client: client}).Start(p, kubesim.Options{MonitorPeriod: 40 * time.Second})
	return p
}

func (p *process) dead() bool { return p.life.Err() != nil }

func (p *process) kill() {
	p.die()
	p.stop()
}

// doom lets it make so many more writes.
func (p *process) doom(writes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fatal = len(p.writes) + writes + 1
}

// deafen loses the reply to the nth write to OpenStack from now.
func (p *process) deafen(nth int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unanswered = nth
}

func (p *process) losesReply() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unanswered--
	return p.unanswered == 0
}

func (p *process) spare() {
	p.doom(-1)
	p.deafen(0)
	p.commitDelay.Store(0)
}

func (p *process) written() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes
}

func (p *process) note(write string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes = append(p.writes, write)
	if len(p.writes) == p.fatal {
		p.die()
	}
	p.trace(write)
}

func (p *process) trace(text string) {
	if *logRequests && !p.dead() {
		p.w.logf("    %s", text)
	}
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	writes := req.Method != http.MethodGet && !strings.Contains(req.URL.Path, "/auth/")
	if writes {
		p.note(req.Method + " " + req.URL.String())
	}
	if p.dead() {
		return nil, errDead
	}
	if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/loadbalancers") {
		if delay := time.Duration(p.commitDelay.Swap(0)); delay > 0 {
			return p.w.commitLate(req, delay)
		}
	}
	ctx, hangUp := context.WithCancel(req.Context())
	forget := context.AfterFunc(p.life, hangUp)
	context.AfterFunc(ctx, func() { forget() })
	resp, err := p.w.cloud.Transport().RoundTrip(req.WithContext(ctx))
	if writes && err == nil && p.losesReply() {
		return nil, errors.Join(io.ErrUnexpectedEOF, resp.Body.Close())
	}
	return resp, err
}

func (p *process) react(action clienttesting.Action) (bool, runtime.Object, error) {
	if action.GetResource().Resource == "events" {
		if create, ok := action.(clienttesting.CreateAction); ok {
			e := create.GetObject().(*corev1.Event)
			p.trace(e.InvolvedObject.Name + ": " + e.Reason + ": " + e.Message)
		}
		return true, &corev1.Event{}, nil // Storing them is costly.
	}
	if patch, ok := action.(clienttesting.PatchAction); ok && action.GetResource().Resource == "services" {
		p.w.checkSilence(patch.GetPatch())
		p.note("patch " + patch.GetName() + " " + strings.ReplaceAll(string(patch.GetPatch()), prefix, ""))
	}
	if p.dead() {
		return true, nil, errDead
	}
	obj, err := p.w.kube.Client.Invokes(action, nil)
	return true, obj, err
}

// hasSeen allows a second for the controller to take an edit in.
func (p *process) hasSeen(s *service) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.editions[s.uid]
	return last.number == s.edition && time.Since(last.since) >= time.Second
}

func (p *process) called(svc *corev1.Service) {
	number, _ := strconv.Atoi(svc.Labels[editionLabel])
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.editions[svc.UID].number != number {
		p.editions[svc.UID] = edition{number, time.Now()}
	}
}

func (p *process) LoadBalancer() (cloudprovider.LoadBalancer, bool) {
	inner, ok := p.Cloud.LoadBalancer()
	return watched{inner, p}, ok
}

type watched struct {
	cloudprovider.LoadBalancer
	p *process
}

func (b watched) EnsureLoadBalancer(ctx context.Context, cluster string, svc *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	b.p.called(svc)
	return b.LoadBalancer.EnsureLoadBalancer(ctx, cluster, svc, nodes)
}

func (b watched) EnsureLoadBalancerDeleted(ctx context.Context, cluster string, svc *corev1.Service) error {
	b.p.called(svc)
	return b.LoadBalancer.EnsureLoadBalancerDeleted(ctx, cluster, svc)
}
