package loadbalancer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// kubeAPI is all that we ask of Kubernetes. The listers are nil without SetInformers.
type kubeAPI struct {
	client        atomic.Pointer[kubernetes.Interface]
	nodeLister    atomic.Pointer[corelisters.NodeLister]
	serviceLister atomic.Pointer[corelisters.ServiceLister]
	// lastClusterID is for a program without informers.
	lastClusterID atomic.Pointer[clusterIDAnswer]
}

func (k *kubeAPI) requireClient() (kubernetes.Interface, error) {
	if client := k.client.Load(); client != nil && *client != nil {
		return *client, nil
	}
	return nil, errors.New("loadbalancer: there is no Kubernetes client: call SetClient first")
}

// slimService returns a copy of a Service without its managed fields, which are large and of no use to us.
func slimService(svc *corev1.Service) *corev1.Service {
	slim := *svc
	slim.ManagedFields = nil
	return slim.DeepCopy()
}

// getService returns the Service as the API server has it now, or nil if it has
// gone. It lists, because OCCM's role may not get Services.
func (k *kubeAPI) getService(ctx context.Context, svc *corev1.Service) (*corev1.Service, error) {
	client, err := k.requireClient()
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Services(svc.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, svc.Name).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Service: %w", err)
	}
	for i := range list.Items {
		if list.Items[i].UID == svc.UID {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}

// servicePatch is the body of a patch. It has the UID, so it fails if another Service has taken the name.
type servicePatch struct {
	Metadata struct {
		UID         types.UID         `json:"uid,omitzero"`
		Annotations placement.Changes `json:"annotations,omitzero"`
	} `json:"metadata"`
	Status struct {
		LoadBalancer *corev1.LoadBalancerStatus `json:"loadBalancer,omitzero"`
		Conditions   []conditionPatch           `json:"conditions,omitzero"`
	} `json:"status,omitzero"`
}

// conditionPatch sets one condition or, with the directive "delete", removes it.
type conditionPatch struct {
	*metav1.Condition
	Type      string `json:"type"`
	Directive string `json:"$patch,omitzero"`
}

func (k *kubeAPI) patch(ctx context.Context, svc *corev1.Service, kind types.PatchType, p servicePatch, subresource ...string) error {
	client, err := k.requireClient()
	if err != nil {
		return err
	}
	p.Metadata.UID = svc.UID
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, kind, data, metav1.PatchOptions{}, subresource...)
	return err
}

func (k *kubeAPI) annotate(ctx context.Context, svc *corev1.Service, changes placement.Changes) error {
	var p servicePatch
	p.Metadata.Annotations = changes
	if err := k.patch(ctx, svc, types.MergePatchType, p); err != nil {
		return fmt.Errorf("cannot annotate the Service: %w", err)
	}
	return nil
}

// statusChange is what a patch of the status sets.
type statusChange struct {
	// addresses is nil if they stay as they are.
	addresses *corev1.LoadBalancerStatus
	// conditions replace all of ours.
	conditions []metav1.Condition
}

// setStatus sends a strategic merge patch. That merges conditions by their type, so those of other controllers stay.
func (k *kubeAPI) setStatus(ctx context.Context, svc *corev1.Service, change statusChange) error {
	var p servicePatch
	p.Status.LoadBalancer = change.addresses
	for _, c := range change.conditions {
		p.Status.Conditions = append(p.Status.Conditions, conditionPatch{Condition: &c, Type: c.Type})
	}
	for _, old := range conditions.Ours(svc) {
		if meta.FindStatusCondition(change.conditions, old.Type) == nil {
			p.Status.Conditions = append(p.Status.Conditions, conditionPatch{Type: old.Type, Directive: "delete"})
		}
	}
	if err := k.patch(ctx, svc, types.StrategicMergePatchType, p, "status"); err != nil {
		return fmt.Errorf("cannot write the Service's status: %w", err)
	}
	return nil
}

// isGone reports whether a patch failed because its Service no longer exists. If
// another Service has the name, the API server refuses to change its UID. The
// status 422 alone does not show that, since an admission policy's denial has it too.
func isGone(err error) bool {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return true
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.Status().Details == nil {
		return false
	}
	return slices.ContainsFunc(refusal.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
}

// sendEvent creates a warning event directly, since a broadcaster would need a goroutine of its own.
func (k *kubeAPI) sendEvent(ctx context.Context, svc *corev1.Service, w findings.Warning) {
	client, err := k.requireClient()
	if err == nil {
		now := metav1.Now()
		_, err = client.CoreV1().Events(svc.Namespace).Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: svc.Namespace, Name: svc.Name + "." + rand.String(16)},
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: svc.Namespace, Name: svc.Name, UID: svc.UID},
			Source:         corev1.EventSource{Component: "cloud-provider-openstack"},
			Type:           corev1.EventTypeWarning, Reason: w.Reason, Message: ownership.Truncate(w.Message, maxMessage),
			FirstTimestamp: now, LastTimestamp: now, Count: 1,
		}, metav1.CreateOptions{})
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot create an event", "service", klog.KObj(svc), "reason", w.Reason, "message", w.Message)
	}
}

// currentUID returns the UID of the Service that has svc's name now, or "". Without informers, it is svc's.
func (k *kubeAPI) currentUID(svc *corev1.Service) types.UID {
	lister := k.serviceLister.Load()
	if lister == nil {
		return svc.UID
	}
	now, err := (*lister).Services(svc.Namespace).Get(svc.Name)
	if err != nil {
		return ""
	}
	return now.UID
}

func (k *kubeAPI) hasGone(svc *corev1.Service) bool { return k.currentUID(svc) != svc.UID }

// wasRecreated reports whether another Service has taken the name of this one.
func (k *kubeAPI) wasRecreated(svc *corev1.Service) bool {
	uid := k.currentUID(svc)
	return uid != "" && uid != svc.UID
}

// cachedService returns a Service as the informer has it now, or nil. It must not be changed.
func (k *kubeAPI) cachedService(namespace, name string) *corev1.Service {
	lister := k.serviceLister.Load()
	if lister == nil {
		return nil
	}
	svc, _ := (*lister).Services(namespace).Get(name) // A lister reads memory, and fails only for a name that it lacks.
	return svc
}

// refresh returns the informer's version of a Service if it has one, and else svc.
func (k *kubeAPI) refresh(svc *corev1.Service) *corev1.Service {
	if now := k.cachedService(svc.Namespace, svc.Name); now != nil && now.UID == svc.UID {
		return now
	}
	return svc
}

// refreshNodes returns the Nodes of a set as the informer has them now. It adds
// and drops none, since the framework decides which Nodes are candidates.
func (k *kubeAPI) refreshNodes(set *nodeSet) []*corev1.Node {
	nodes := slices.Clone(set.sorted)
	if lister := k.nodeLister.Load(); lister != nil {
		for i, n := range nodes {
			if now, err := (*lister).Get(n.Name); err == nil {
				nodes[i] = now
			}
		}
	}
	return nodes
}

// awaitAddresses returns the Nodes, and gives a Node that has just been initialised
// a moment to get its addresses. The node controller writes those right after the
// provider ID, and the framework calls Update in between.
func (k *kubeAPI) awaitAddresses(ctx context.Context, before *nodeSet, nodes []*corev1.Node) []*corev1.Node {
	lister := k.nodeLister.Load()
	if lister == nil {
		return nodes
	}
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if len(n.Status.Addresses) > 0 || kubenode.Uninitialized(n) {
			continue
		}
		if old := before.find(n); old != nil && !kubenode.Uninitialized(old) {
			continue
		}
		// If the time runs out, the addresses are seen a few seconds later, as a change.
		_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			now, err := (*lister).Get(n.Name)
			if err == nil {
				nodes[i] = now
			}
			return len(nodes[i].Status.Addresses) > 0, err
		})
	}
	return nodes
}

// clusterAddresses returns a function that lists the addresses of the given Nodes, and of all that the informer knows.
func (k *kubeAPI) clusterAddresses(given *nodeSet) func() []netip.Addr {
	return func() (addresses []netip.Addr) {
		nodes := given.sorted
		if lister := k.nodeLister.Load(); lister != nil {
			listed, _ := (*lister).List(labels.Everything()) // A lister reads memory, and does not fail.
			nodes = slices.Concat(listed, nodes)
		}
		for _, n := range nodes {
			addresses = append(addresses, regional.MemberAddresses(n)...)
		}
		return addresses
	}
}
