package simulation_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	prefix       = "loadbalancer.openstack.org/"
	keyRegion    = prefix + "region"
	keyID        = prefix + "load-balancer-id"
	keyPlacedIn  = prefix + "placed-in"
	keyInternal  = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	editionLabel = "edition"
)

var serviceNames = []string{"web", "api", "dns"}

// service is what a user has asked for.
type service struct {
	name    string
	uid     types.UID
	regions []*region
	// ports are offsets from firstPort.
	firstPort int32
	ports     []int32

	internal, local, allMembers, nodePort, deleted bool
	// slip is a region annotation that must change nothing.
	slip string
	// shares says that it has asked for another's balancer, or another for its.
	shares bool

	// hadSlip is true during an edit that ends a slip. hadAllMembers stays true.
	hadSlip, hadAllMembers bool
	publish                config.Publish
	// drained is the region that its annotation drains, or nil.
	drained *region
	// pods names the Nodes that have one of its Pods.
	pods []string

	// hasHadAddress is true once its status has had one. shown has the regions whose held addresses must stay there.
	hasHadAddress bool
	shown         map[*region]bool
	// falseSince holds, for each thing that its conditions say wrongly, when that was first seen.
	falseSince map[string]time.Time

	// edition counts the edits that give up an address.
	edition int
	// held has the addresses that clients have seen and the user has not given up.
	held map[*region]string
	// visited has the regions that it has ever asked for.
	visited []*region
	// twins is how many balancers or groups it had in each region at the last check.
	twins map[*region]int
}

func (s *service) balanced() bool { return !s.deleted && !s.nodePort }

func (s *service) marks(b openstacktest.LoadBalancer) bool {
	return strings.Contains(b.Description+strings.Join(b.Tags, " "), string(s.uid))
}

func (s *service) giveUp(regions ...*region) {
	s.edition++
	maps.DeleteFunc(s.held, func(r *region, _ string) bool { return slices.Contains(regions, r) })
	maps.DeleteFunc(s.shown, func(r *region, _ bool) bool { return slices.Contains(regions, r) })
}

// forgetStatus is for an edit after which other addresses may be published.
func (s *service) forgetStatus() {
	s.edition++
	clear(s.shown)
}

func (s *service) render(svc *corev1.Service) {
	var names []string
	for _, r := range s.regions {
		names = append(names, r.Name())
	}
	svc.Labels = map[string]string{editionLabel: strconv.Itoa(s.edition)}
	svc.Annotations[keyRegion] = cmp.Or(s.slip, strings.Join(names, ","))
	svc.Annotations[keyInternal] = strconv.FormatBool(s.internal)
	svc.Annotations[prefix+"member-regions"] = either(s.allMembers, "all", "local")
	svc.Annotations[prefix+"node-selector"] = poolLabel + "=web"
	svc.Annotations[prefix+"publish"] = either(s.publish == config.PublishHealthy, "", string(s.publish)) // That is the default.
	maps.DeleteFunc(svc.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, prefix+"drain.") })
	if s.drained != nil {
		svc.Annotations[prefix+"drain."+s.drained.Name()] = "true"
	}
	svc.Spec.ExternalTrafficPolicy = either(s.local, corev1.ServiceExternalTrafficPolicyLocal, corev1.ServiceExternalTrafficPolicyCluster)
	if kind := either(s.nodePort, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer); kind != svc.Spec.Type {
		svc.Spec.Type = kind
		svc.Status.LoadBalancer.Ingress = nil // As the API server does.
	}
	svc.Spec.Ports = nil
	for _, offset := range s.ports {
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: s.firstPort + offset, NodePort: 31000 + s.firstPort + offset})
	}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// create does nothing if the Service's name is taken.
func (w *world) create(s *service, balancerID string) bool {
	if w.kube.Service(s.name) != nil {
		return false
	}
	w.made++
	s.firstPort = 10 * w.made
	s.held = map[*region]string{}
	s.shown = map[*region]bool{}
	s.falseSince = map[string]time.Time{}
	s.publish = pick(w, config.PublishAll, config.PublishAll, config.PublishHealthy, config.PublishFailover)
	s.twins = map[*region]int{}
	s.visited = s.regions
	s.edition = 1
	svc := kubesim.Balanced(s.name)
	s.render(svc)
	if balancerID != "" {
		svc.Annotations[keyID] = balancerID
	}
	svc.Status.Conditions = []metav1.Condition{foreignCondition}
	w.setPods(s, w.regions)
	s.uid = w.kube.AddService(svc).UID
	w.services = append(w.services, s)
	w.logf("Service %s is created in %s, with %d ports, internal %t, Local %t, publishing %s%s",
		s.name, svc.Annotations[keyRegion], len(s.ports), s.internal, s.local, s.publish,
		either(balancerID != "", ", to share "+balancerID, ""))
	return true
}

func (w *world) addService() bool {
	regions := slices.Compact([]*region{pick(w, w.regions...), pick(w, w.regions...)})
	return w.create(&service{name: pick(w, serviceNames...), regions: regions, ports: w.pickPorts(), internal: w.oneIn(4), local: w.oneIn(4)}, "")
}

func (w *world) share() bool {
	host, r := pick(w, w.services...), pick(w, w.regions...)
	refusesPortsBesideMonitors := r.hasOldOVN()
	if host == nil || host.held[r] == "" {
		return false
	}
	if r.backend == lbaas || refusesPortsBesideMonitors {
		return false
	}
	guest := &service{name: pick(w, serviceNames...), regions: []*region{r}, ports: w.pickPorts(), internal: host.internal, shares: true}
	created := w.create(guest, w.servedBalancer(host, r))
	host.shares = host.shares || created
	return created
}

// servedBalancer returns the ID of the Service's balancer, and not of a twin.
func (w *world) servedBalancer(s *service, r *region) string {
	return where(r.LoadBalancers(), func(b openstacktest.LoadBalancer) bool { return s.marks(b) && w.hasBeenRecorded[b.ID] })[0].ID
}

// edit changes a random Service. change says what it did, or nothing if it cannot.
func (w *world) edit(change func(*service) string) bool {
	s := pick(w, w.services...)
	if s == nil || s.deleted {
		return false
	}
	slip := s.slip
	s.slip = ""
	s.hadSlip = slip != ""
	did := change(s)
	if did == "" {
		s.slip = slip
		return false
	}
	w.kube.EditService(s.name, func(svc *corev1.Service) {
		if w.wipes {
			wipe(svc)
		}
		s.render(svc)
	})
	w.logf("%s %s%s", s.name, did, either(w.wipes, ", and is wiped", ""))
	return true
}

func (w *world) spread() bool {
	return w.edit(func(s *service) string {
		r := pick(w, w.regions...)
		if slices.Contains(s.regions, r) {
			return ""
		}
		s.regions, s.visited = append(slices.Clone(s.regions), r), append(slices.Clone(s.visited), r)
		return "spreads to " + r.Name()
	})
}

// withdraw is the second edit of a move, which a user makes once another region has an address.
func (w *world) withdraw() bool {
	return w.edit(func(s *service) string {
		r := pick(w, s.regions...)
		rest := without(s.regions, r)
		if !slices.ContainsFunc(rest, func(other *region) bool { return s.held[other] != "" }) {
			return ""
		}
		s.regions = rest
		s.giveUp(r)
		return "leaves " + r.Name()
	})
}

// slip names an unknown region, or tries to move in one edit. The next edit undoes it.
func (w *world) slip() bool {
	return w.edit(func(s *service) string {
		if len(s.held) == 0 {
			return ""
		}
		r := pick(w, w.regions...)
		s.slip = either(slices.Contains(s.visited, r), r.Name()+",nowhere", r.Name())
		return "slips, and asks for " + s.slip
	})
}

func (w *world) pickPorts() []int32 {
	return pick(w, []int32{0}, []int32{0}, []int32{1}, []int32{0, 1}, []int32{2, 0}, []int32{0, 1, 2, 3})
}

func (w *world) editPorts() bool {
	return w.edit(func(s *service) string {
		s.ports = w.pickPorts()
		return "changes its ports"
	})
}

func (w *world) flipInternal() bool {
	return w.edit(func(s *service) string {
		if s.shares {
			return ""
		}
		s.internal = !s.internal
		s.giveUp(w.regions...)
		return either(s.internal, "becomes internal", "becomes public")
	})
}

func (w *world) flipTraffic() bool {
	return w.edit(func(s *service) string {
		s.local = !s.local
		return either(s.local, "takes Local traffic", "takes Cluster traffic")
	})
}

func (w *world) flipMembers() bool {
	// There, a group cannot both guard a balancer and admit another region's.
	if slices.ContainsFunc(w.regions, func(r *region) bool { return r.backend == lbaas }) {
		return false
	}
	// There, a monitor fails for a member of another region.
	if slices.ContainsFunc(w.regions, (*region).hasOldOVN) {
		return false
	}
	return w.edit(func(s *service) string {
		s.allMembers = !s.allMembers
		s.hadAllMembers = true
		return either(s.allMembers, "takes members of all regions", "takes local members")
	})
}

func (w *world) retype() bool {
	return w.edit(func(s *service) string {
		s.nodePort = !s.nodePort
		s.hasHadAddress = false
		s.giveUp(w.regions...)
		return either(s.nodePort, "becomes a NodePort", "becomes a LoadBalancer")
	})
}

func (w *world) deleteService() bool {
	s := pick(w, w.services...)
	if s == nil || s.deleted {
		return false
	}
	w.logf("%s is deleted", s.name)
	w.delete(s)
	return true
}

func (w *world) delete(s *service) {
	if !s.deleted {
		s.deleted = true
		s.giveUp(w.regions...)
		w.kube.DeleteService(s.name)
	}
}

// mendMistakes does what the errors tell a user to: it undoes slips, and stops
// asking to share a balancer that went before the Service was on it.
func (w *world) mendMistakes() {
	for _, s := range where(w.services, func(s *service) bool { return !s.deleted }) {
		notes := w.kube.Service(s.name).Annotations
		missed := s.shares && notes[keyID] != "" && !strings.Contains(notes[keyPlacedIn], notes[keyID]) &&
			!slices.ContainsFunc(s.visited[0].LoadBalancers(), func(b openstacktest.LoadBalancer) bool { return b.ID == notes[keyID] })
		if s.slip == "" && !missed {
			continue
		}
		s.slip = ""
		w.kube.EditService(s.name, func(svc *corev1.Service) {
			s.render(svc)
			if missed {
				delete(svc.Annotations, keyID)
			}
		})
		w.logf("%s is corrected%s", s.name, either(missed, ", and no longer asks to share", ""))
	}
}
