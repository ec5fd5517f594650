package loadbalancer

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// State is a short text that the caller stores for a standalone balancer, and passes to the next call.
// It is empty before the first call, and after a deletion. It holds no secret.
//
// If a State is lost, the balancers in the Spec's regions are found again. What is lost is the list of regions that
// the Spec no longer names, the address of a region that is down, and the floating IP of a balancer that someone
// has deleted. A sweep finds that floating IP.
type State string

// storedState is a State as JSON. Callers store it, so its fields can never change.
type storedState struct {
	Owner string `json:"owner"`
	// Regions has each one in which something may exist.
	Regions map[string]storedRegion `json:"regions"`
}

// storedRegion has an ID once the region's balancer has had an address.
type storedRegion struct {
	ID      string     `json:"id,omitzero"`
	Address netip.Addr `json:"address,omitzero"`
	Neutron bool       `json:"neutron,omitzero"`
	// AskedAt is set while there is no ID. It is the end of the last call that may have sent a create.
	AskedAt time.Time `json:"askedAt,omitzero"`
}

func (s State) parse(owner string) (storedState, error) {
	stored := storedState{Owner: owner}
	if s != "" {
		stored.Owner = ""
		if err := json.Unmarshal([]byte(s), &stored); err != nil {
			return storedState{}, fmt.Errorf("the State cannot be read: pass the one that the last call returned, or an empty one: %w", err)
		}
	}
	if stored.Owner != owner {
		return storedState{}, fmt.Errorf("the State belongs to the owner %q: pass each owner its own, or an empty one", stored.Owner)
	}
	if stored.Regions == nil {
		stored.Regions = map[string]storedRegion{}
	}
	return stored, nil
}

func (s storedState) format() State {
	if len(s.Regions) == 0 {
		return ""
	}
	text, _ := json.Marshal(s) // None of its types can fail.
	return State(text)
}

// applyTo gives a Service the annotations and the status that it would have stored.
func (r storedRegion) applyTo(svc *corev1.Service, region string) {
	if r.ID == "" {
		if mayStillAppear := time.Since(r.AskedAt) < regional.LateCommitTime; mayStillAppear {
			metav1.SetMetaDataAnnotation(&svc.ObjectMeta, AnnotationPlacedIn, region)
		}
		return
	}
	svc.Annotations = placement.Served(region, r.Neutron, r.ID, r.Address).ChangesTo(nil).Apply(svc.Annotations)
	if r.Address.IsValid() {
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: r.Address.String()}}
	}
}

// afterCall is the reverse of applyTo. The address is that of the status, which loses one that the project no longer has.
func (r storedRegion) afterCall(svc *corev1.Service, region string, isDeletion bool) storedRegion {
	if place := placement.Read(svc, []string{region}, &findings.Findings{}); place.Has(region) && place.Entry(region).ServedID != "" {
		served := storedRegion{ID: place.Entry(region).ServedID, Neutron: place.Entry(region).Neutron}
		if ingress := svc.Status.LoadBalancer.Ingress; len(ingress) > 0 {
			served.Address, _ = netip.ParseAddr(ingress[0].IP) // We have written it.
		}
		return served
	}
	if mayHaveSentCreate := svc.Annotations[AnnotationPlacedIn] != "" && !isDeletion; mayHaveSentCreate {
		return storedRegion{AskedAt: time.Now().UTC()}
	}
	return storedRegion{AskedAt: r.AskedAt}
}
