package controller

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
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
)

// requestTimeout ends a request to an API server that has gone silent. It includes the wait for the client's rate limit.
const requestTimeout = 30 * time.Second

var (
	errNoClient    = errors.New("loadbalancer: there is no Kubernetes client: call SetClient")
	errNoInformers = errors.New("loadbalancer: Run has no informers: call SetInformers")
)

// kubeAPI is all that we ask of Kubernetes.
type kubeAPI struct {
	client atomic.Pointer[kubernetes.Interface]
	// caches is nil without SetInformers.
	caches atomic.Pointer[caches]
	// lastClusterID is for a program without informers.
	lastClusterID atomic.Pointer[clusterIDAnswer]
}

type caches struct {
	nodeInformer, serviceInformer toolscache.SharedIndexInformer
	nodes                         corelisters.NodeLister
	services                      corelisters.ServiceLister
}

func (k *kubeAPI) requireClient() (kubernetes.Interface, error) {
	if client := k.client.Load(); client != nil && *client != nil {
		return *client, nil
	}
	return nil, errNoClient
}

// missingWiring names the calls that Run needs, and that the program has not made.
func (k *kubeAPI) missingWiring() error {
	_, err := k.requireClient()
	if k.caches.Load() == nil {
		return errors.Join(err, errNoInformers)
	}
	return err
}

// cachedService returns the informer's Service of a name, or nil. It must not be changed.
func (k *kubeAPI) cachedService(name types.NamespacedName) *corev1.Service {
	caches := k.caches.Load()
	if caches == nil {
		return nil
	}
	svc, _ := caches.services.Services(name.Namespace).Get(name.Name) // A lister reads memory, and fails only for a name that it lacks.
	return svc
}

func nameOf(svc *corev1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: svc.Namespace, Name: svc.Name}
}

// liveService returns the API server's Service of a name, or nil. It lists, because OCCM's role may not get Services.
func (k *kubeAPI) liveService(ctx context.Context, name types.NamespacedName) (*corev1.Service, error) {
	client, err := k.requireClient()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := client.CoreV1().Services(name.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name.Name).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Service %s: %w", name, err)
	}
	if i := slices.IndexFunc(list.Items, func(svc corev1.Service) bool { return svc.Name == name.Name }); i >= 0 {
		return new(list.Items[i]), nil
	}
	return nil, nil
}

// clusterAddresses returns those of the given Nodes, and of all that the informer knows.
func (k *kubeAPI) clusterAddresses(given []*corev1.Node) (addresses []netip.Addr) {
	var listed []*corev1.Node
	if caches := k.caches.Load(); caches != nil {
		listed, _ = caches.nodes.List(labels.Everything()) // A lister reads memory, and does not fail.
	}
	for _, n := range slices.Concat(listed, given) {
		addresses = append(addresses, locator.MemberAddresses(n)...)
	}
	return addresses
}

// servicePatch is a strategic merge patch. That merges conditions by their type, so those of other controllers stay.
type servicePatch struct {
	Metadata struct {
		// UID makes the patch fail if another Service has taken the name.
		UID               types.UID         `json:"uid,omitzero"`
		Annotations       placement.Changes `json:"annotations,omitempty"`
		AddedFinalizers   []string          `json:"finalizers,omitzero"`
		RemovedFinalizers []string          `json:"$deleteFromPrimitiveList/finalizers,omitzero"`
	} `json:"metadata"`
	Status struct {
		LoadBalancer *addressesPatch  `json:"loadBalancer,omitzero"`
		Conditions   []conditionPatch `json:"conditions,omitzero"`
	} `json:"status,omitzero"`
}

// addressesPatch replaces the addresses. With none, it removes them.
type addressesPatch struct {
	Ingress []corev1.LoadBalancerIngress `json:"ingress"`
}

// conditionPatch sets one condition or, with the directive "delete", removes it.
type conditionPatch struct {
	*metav1.Condition
	Type      string `json:"type"`
	Directive string `json:"$patch,omitzero"`
}

func (k *kubeAPI) patch(ctx context.Context, svc *corev1.Service, p servicePatch, subresource ...string) error {
	client, err := k.requireClient()
	if err != nil {
		return err
	}
	p.Metadata.UID = svc.UID
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The client's own rate limit is 20 requests a second by default, which would make a failover of 1,000 Services take 50 s.
	if direct, _ := client.CoreV1().RESTClient().(*rest.RESTClient); direct != nil && slices.Contains(subresource, "status") {
		return direct.Patch(types.StrategicMergePatchType).Throttle(nil).
			Namespace(svc.Namespace).Resource("services").Name(svc.Name).SubResource(subresource...).Body(data).Do(ctx).Error()
	}
	_, err = client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, subresource...)
	return err
}

func (k *kubeAPI) addFinalizer(ctx context.Context, svc *corev1.Service, finalizer string) error {
	var p servicePatch
	p.Metadata.AddedFinalizers = []string{finalizer}
	if err := k.patch(ctx, svc, p); err != nil {
		return fmt.Errorf("cannot add a finalizer to the Service: %w", err)
	}
	return nil
}

// annotate changes a Service's annotations, and can take finalizers off with the same request.
func (k *kubeAPI) annotate(ctx context.Context, svc *corev1.Service, changes placement.Changes, removedFinalizers ...string) error {
	var p servicePatch
	p.Metadata.Annotations, p.Metadata.RemovedFinalizers = changes, removedFinalizers
	if err := k.patch(ctx, svc, p); err != nil {
		return fmt.Errorf("cannot annotate the Service: %w", err)
	}
	return nil
}

// setStatus replaces all our conditions, and the addresses unless those are nil.
func (k *kubeAPI) setStatus(ctx context.Context, svc *corev1.Service, addresses *corev1.LoadBalancerStatus, ours []metav1.Condition) error {
	var p servicePatch
	if addresses != nil {
		p.Status.LoadBalancer = &addressesPatch{addresses.Ingress}
	}
	for _, c := range ours {
		p.Status.Conditions = append(p.Status.Conditions, conditionPatch{Condition: &c, Type: c.Type})
	}
	for _, old := range conditions.Ours(svc) {
		if meta.FindStatusCondition(ours, old.Type) == nil {
			p.Status.Conditions = append(p.Status.Conditions, conditionPatch{Type: old.Type, Directive: "delete"})
		}
	}
	if err := k.patch(ctx, svc, p, "status"); err != nil {
		return fmt.Errorf("cannot write the Service's status: %w", err)
	}
	return nil
}

// unlessGone returns nil if a patch failed because its Service no longer exists. If
// another Service has the name, the API server refuses to change its UID. The
// status 422 alone does not show that, since an admission policy's denial has it too.
func unlessGone(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	hasOtherUID := ok && apierrors.IsInvalid(err) && refusal.Status().Details != nil &&
		slices.ContainsFunc(refusal.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
	if hasOtherUID || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// A cluster's ID is the UID of its Service default/kubernetes. Every cluster has that Service, and OCCM's role may list it.
var apiService = types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// clusterIDLife is how long a program without informers goes by one answer.
const clusterIDLife = time.Hour

type clusterIDAnswer struct {
	id string
	at time.Time
}

// clusterID returns "" if the ID is not known. It asks the API server, unless an informer or a recent answer has the ID.
func (k *kubeAPI) clusterID(ctx context.Context) string {
	if k.caches.Load() != nil {
		return uidOf(k.cachedService(apiService))
	}
	last := ptr.Deref(k.lastClusterID.Load(), clusterIDAnswer{})
	if _, err := k.requireClient(); err != nil || time.Since(last.at) < clusterIDLife {
		return last.id
	}
	svc, err := k.liveService(ctx, apiService)
	if err != nil { // The next call asks again, and adds the tags that are missing.
		klog.FromContext(ctx).Error(err, "Resources do not get the cluster's tag")
		return last.id
	}
	k.lastClusterID.Store(&clusterIDAnswer{uidOf(svc), time.Now()})
	return uidOf(svc)
}

// hasUID is false for nil.
func hasUID(svc *corev1.Service, uid types.UID) bool { return svc != nil && svc.UID == uid }

// uidOf returns "" for nil.
func uidOf(svc *corev1.Service) string {
	if svc == nil {
		return ""
	}
	return string(svc.UID)
}
