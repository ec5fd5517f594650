package simulation_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

type backend string

const (
	amphora backend = "amphora"
	ovn     backend = "ovn"
	lbaas   backend = "Neutron-LBaaS"
)

type region struct {
	*openstacktest.Region
	backend        backend
	installation   string
	octaviaVersion string
	foreign        foreign
	lastFaultEnded time.Time
	// isDrained is its key drain.
	isDrained bool
	// partitionEnds is when it was last cut off from the control plane. While it is, that is far ahead.
	partitionEnds     atomic.Pointer[time.Time]
	kubeletsArePaused bool
	clockError        time.Duration
}

func (r *region) hasOldOVN() bool { return r.backend == ovn && r.octaviaVersion == "2.26" }

// world is the clouds, the cluster, and what their users have asked for.
type world struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	kube    *kubesim.Cluster
	cloud   *openstacktest.Cloud
	regions []*region
	process *process
	// oldLeader is the process before, while it still runs beside the new one.
	oldLeader *process
	// pause is the time between the last step and the one that is being taken.
	pause time.Duration

	// nodePortsAreOpen is false if the Nodes have a project's first security group, which blocks every balancer.
	nodePortsAreOpen bool

	// These are the config of the next start. Without managesGroups, that key is false where the node ports are open, and else unset.
	managesGroups, serial, isInternal bool
	idFormat                          config.ProviderIDFormat

	kubelets *kubesim.Kubelets
	// Without hasLeases, the kubelets renew none. hasFirewall drops all probes of them.
	hasLeases, hasFirewall bool
	// falseAlarm names a region that was wrongly called silent.
	falseAlarm atomic.Pointer[string]
	// hasHadMembers is for checkPools.
	hasHadMembers map[string]bool

	nodes    []*node
	services []*service
	faults   []fault
	// neighbour is nil until another cluster shares a balancer.
	neighbour *neighbour
	// wipes is true during an edit that wipes the controller's annotations.
	wipes bool

	// overlapEnds is when the last old leader stops. It is zero if there have never been two.
	overlapEnds         time.Time
	hasLateCommits      atomic.Bool
	lateCommitsUnderWay atomic.Int32
	// hasBeenRecorded holds the ID of each balancer that placed-in has ever had.
	hasBeenRecorded map[string]bool
	// made counts Services, to give each its own ports.
	made int32

	began   time.Time
	logging sync.Mutex
	log     []string
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), kube: kubesim.New(), began: time.Now(), hasBeenRecorded: map[string]bool{}}
	w.hasHadMembers, w.hasLeases = map[string]bool{}, seed%5 < 2
	renewing, stopRenewing := context.WithCancel(t.Context())
	if !w.hasLeases {
		stopRenewing()
	}
	t.Cleanup(stopRenewing)
	w.kubelets = w.kube.StartKubelets(renewing, 40*time.Second)
	if seed%4 != 0 {
		w.kube.AddAPIService()
	}
	opts := openstacktest.Options{
		InMemory: true, PageSize: pick(w, 2, 1000, 1000), TokenTTL: pick(w, 150*time.Second, time.Hour), Latency: pick(w, 0, 20*time.Millisecond),
		CreateTime: pick(w, time.Second, 6*time.Second), ChangeTime: pick(w, 50*time.Millisecond, 200*time.Millisecond, 200*time.Millisecond, 3*time.Second),
	}
	for _, name := range []string{"east", "west", "edge"}[:pick(w, 1, 2, 2, 2, 3, 3)] {
		r := &region{backend: pick(w, amphora, amphora, ovn, lbaas)}
		r.partitionEnds.Store(&time.Time{})
		o := openstacktest.RegionOptions{Name: name, Installation: pick(w, "shared", name), NeutronLBaaS: r.backend == lbaas}
		o.OctaviaVersion = pick(w, "2.26", "2.28", "2.30")
		r.installation, r.octaviaVersion = o.Installation, o.OctaviaVersion
		o.NoOctavia = o.NeutronLBaaS && w.oneIn(2)
		if o.Installation == name {
			o.KeystoneRegion = "RegionOne"
		}
		w.regions, opts.Regions = append(w.regions, r), append(opts.Regions, o)
		w.logf("region %s has %s, Octavia %s and the Keystone %q", name, r.backend, o.OctaviaVersion, o.Installation)
	}
	w.managesGroups, w.serial = w.oneIn(2), w.oneIn(5)
	w.idFormat = pick[config.ProviderIDFormat](w, "legacy", "regional", "keystone")
	w.nodePortsAreOpen = seed%3 == 0
	w.logf("pages of %d, tokens for %v, creating takes %v and changing %v; groups %t, serial %t, %s provider IDs",
		opts.PageSize, opts.TokenTTL, opts.CreateTime, opts.ChangeTime, w.managesGroups, w.serial, w.idFormat)

	w.cloud = openstacktest.NewWithOptions(t, opts)
	for i, r := range w.regions {
		r.Region = w.cloud.Region(opts.Regions[i].Name)
		if w.nodePortsAreOpen {
			r.AddSecurityGroup(openstacktest.SecurityGroup{Name: "default", Rules: []openstacktest.SecurityGroupRule{{}}})
		}
		w.addStrangers(r)
		w.join(r, r.Name()+"-0").lasting = true
	}
	// The bubble fails the test if a goroutine is left after this.
	t.Cleanup(func() {
		w.stopOldLeader()
		w.process.kill()
		time.Sleep(2 * time.Minute) // The framework gives some calls a context that never ends.
	})
	return w
}

func (w *world) config() *config.Config {
	cfg := w.cloud.Config()
	// Without resyncs, nothing mends what a reconcile has left undone.
	cfg.UnregisteredGrace, cfg.ResyncPeriod = new(time.Minute), new(time.Duration(0))
	for i, r := range w.regions {
		cfg.Regions[i].Instances.ProviderIDFormat = w.idFormat
		lb := &cfg.Regions[i].LoadBalancer
		lb.ManageSecurityGroups, lb.MaxShared = w.managesGroups, len(serviceNames)+2
		lb.SerialAPICalls, lb.CascadeDelete, lb.UseOctavia = w.serial, new(!w.serial), new(r.backend != lbaas)
		lb.NeverManageSecurityGroups = w.nodePortsAreOpen && !w.managesGroups
		lb.Drain, lb.Internal = r.isDrained, w.isInternal
		if r.backend == ovn {
			lb.Provider = new("ovn")
		}
	}
	return cfg
}

// start replaces the controller manager by one that remembers nothing.
func (w *world) start() {
	w.stopOldLeader() // The new one may have another config.
	if w.process != nil {
		w.process.kill()
	}
	w.process = startProcess(w)
	synctest.Wait()
}

func (w *world) logf(format string, args ...any) {
	w.logging.Lock()
	defer w.logging.Unlock()
	w.log = append(w.log, fmt.Sprintf("%9.2fs ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) history() string {
	w.logging.Lock()
	defer w.logging.Unlock()
	return strings.Join(w.log, "\n")
}

func (w *world) fail(promise string, details ...string) {
	w.t.Helper()
	for _, s := range w.services {
		if svc := w.kube.Service(s.name); svc != nil {
			var notes []string
			for _, key := range slices.Sorted(maps.Keys(svc.Annotations)) {
				notes = append(notes, strings.TrimPrefix(key, prefix)+":"+svc.Annotations[key])
			}
			for _, c := range svc.Status.Conditions {
				notes = append(notes, c.Type+":"+c.Reason)
			}
			w.logf("now %s is at %v, with %v; its last error: %v", s.name, w.kube.Addresses(s.name), notes, w.kube.Condition(s.name, conditionSynced).Message)
		}
	}
	w.t.Fatalf("seed %d: %s: %s\n%s\nrerun: go test ./internal/rigs/simulation -run Simulation -seeds %d -requests",
		w.seed, promise, strings.Join(details, "; "), w.history(), w.seed)
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

// pick returns the zero value if there is no choice.
func pick[T any](w *world, from ...T) (choice T) {
	if len(from) == 0 {
		return choice
	}
	return from[w.rand.IntN(len(from))]
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

func without[T comparable](all []T, one T) []T {
	return where(all, func(other T) bool { return other != one })
}
