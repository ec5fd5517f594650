package loadbalancer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"
)

// All that we ask of Kubernetes is here. OCCM's role has no get on Services.

func (lb *LoadBalancer) kube() (kubernetes.Interface, error) {
	if client := lb.client.Load(); client != nil && *client != nil {
		return *client, nil
	}
	return nil, errors.New("loadbalancer: there is no Kubernetes client: call SetClient first")
}

// servicePatch is a merge patch that fails if the Service was replaced by another of its name.
type servicePatch struct {
	Metadata struct {
		UID types.UID `json:"uid,omitzero"`
		// Annotations removes those that are nil.
		Annotations map[string]*string `json:"annotations,omitzero"`
	} `json:"metadata"`
	Status *corev1.ServiceStatus `json:"status,omitzero"`
}

func (lb *LoadBalancer) patch(ctx context.Context, svc *corev1.Service, p servicePatch, subresource ...string) error {
	client, err := lb.kube()
	if err != nil {
		return err
	}
	p.Metadata.UID = svc.UID
	data, err := json.Marshal(p)
	if err == nil {
		_, err = client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	}
	return err
}

func (lb *LoadBalancer) annotate(ctx context.Context, svc *corev1.Service, changes map[string]*string) error {
	var p servicePatch
	p.Metadata.Annotations = changes
	if err := lb.patch(ctx, svc, p); err != nil {
		return fmt.Errorf("cannot annotate the Service: %w", err)
	}
	return nil
}

// save edits the placement and, in an Ensure, stores it if it differs or always says so.
func (c *call) save(ctx context.Context, always bool, edit func()) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	if c.mode == updating || c.mode == deleting {
		return nil
	}
	edit()
	changes, want := map[string]*string{}, c.place.annotations()
	for key := range placementKeys(c.saved) {
		if _, stays := want[key]; !stays && len(want) > 0 {
			changes[key] = nil
		}
	}
	for key, text := range want {
		if have, ok := c.saved[key]; !ok || have != text {
			changes[key] = &text
		}
	}
	c.unsaved = c.unsaved || len(changes) > 0
	if c.mode == planning || len(changes) == 0 && !always {
		return nil
	}
	if err := c.annotate(ctx, c.svc, changes); err != nil {
		return err
	}
	c.saved = edited(c.saved, changes)
	return nil
}

func edited(annotations map[string]string, changes map[string]*string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, annotations)
	for key, text := range changes {
		delete(result, key)
		if text != nil {
			result[key] = *text
		}
	}
	return result
}

// removals returns the changes that take our annotations off a Service.
func removals(svc *corev1.Service) map[string]*string {
	changes := map[string]*string{}
	for key := range placementKeys(svc.Annotations) {
		changes[key] = nil
	}
	if _, ok := svc.Annotations[keyResync]; ok {
		changes[keyResync] = nil
	}
	return changes
}

// isGone reports whether a patch failed because its Service no longer exists.
func isGone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)
}

// current returns the Service with its placement and status as they are now. The
// framework's copy may be from before our last patch, and only then is Kubernetes asked.
func (lb *LoadBalancer) current(ctx context.Context, svc *corev1.Service) (*corev1.Service, error) {
	newest := lb.memory.recall(svc.UID).svc
	if newest == nil || maps.Equal(placementKeys(newest.Annotations), placementKeys(svc.Annotations)) &&
		servicehelpers.LoadBalancerStatusEqual(&newest.Status.LoadBalancer, &svc.Status.LoadBalancer) {
		return svc, nil
	}
	client, err := lb.kube()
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
			newest = &list.Items[i]
		}
	}
	svc = svc.DeepCopy()
	outdated := removals(svc)
	delete(outdated, keyResync)
	svc.Annotations, svc.Status = edited(svc.Annotations, outdated), newest.Status
	maps.Copy(svc.Annotations, placementKeys(newest.Annotations))
	return svc, nil
}

// report creates events directly: a broadcaster would need a goroutine of its own.
func (lb *LoadBalancer) report(ctx context.Context, svc *corev1.Service, warnings []Warning) {
	client, err := lb.kube()
	for _, w := range warnings {
		if now := metav1.Now(); client != nil {
			_, err = client.CoreV1().Events(svc.Namespace).Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: svc.Namespace, Name: svc.Name + "." + rand.String(16)},
				InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: svc.Namespace, Name: svc.Name, UID: svc.UID},
				Source:         corev1.EventSource{Component: "cloud-provider-openstack"},
				Type:           corev1.EventTypeWarning, Reason: w.Reason, Message: cut(w.Message, 1024),
				FirstTimestamp: now, LastTimestamp: now, Count: 1,
			}, metav1.CreateOptions{})
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot create an event", "service", klog.KObj(svc), "reason", w.Reason, "message", w.Message)
		}
	}
}
