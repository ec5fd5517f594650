package kubesim

import (
	"encoding/json"
	"errors"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// newClient adds to client-go's fake what the controllers rely on: UIDs, a
// patch's UID as a precondition, finalizers, and watches that miss nothing.
func newClient() *fake.Clientset {
	client := fake.NewSimpleClientset()
	store := tracker{client.Tracker()}
	client.PrependReactor("*", "*", clienttesting.ObjectReaction(store))
	client.PrependReactor("patch", "*", store.checkUID)
	client.PrependReactor("create", "events", store.createEvent)
	early := &earlyWatches{store: store, byVersion: map[string]watch.Interface{}}
	client.PrependReactor("list", "*", early.list)
	client.PrependWatchReactor("*", early.watch)
	return client
}

type tracker struct{ clienttesting.ObjectTracker }

func (t tracker) Create(gvr schema.GroupVersionResource, obj runtime.Object, ns string, opts ...metav1.CreateOptions) error {
	obj = obj.DeepCopyObject()
	m := must(meta.Accessor(obj))
	if m.GetUID() == "" {
		m.SetUID(types.UID(uuid.NewString()))
	}
	if m.GetCreationTimestamp().Time.IsZero() {
		m.SetCreationTimestamp(metav1.Now())
	}
	return t.ObjectTracker.Create(gvr, obj, ns, opts...)
}

func (t tracker) Delete(gvr schema.GroupVersionResource, ns, name string, _ ...metav1.DeleteOptions) error {
	obj, err := t.Get(gvr, ns, name)
	if err != nil {
		return err
	}
	if m := must(meta.Accessor(obj)); len(m.GetFinalizers()) > 0 {
		m.SetDeletionTimestamp(new(metav1.Now()))
		return t.Update(gvr, obj, ns)
	}
	return t.ObjectTracker.Delete(gvr, ns, name)
}

func (t tracker) Patch(gvr schema.GroupVersionResource, obj runtime.Object, ns string, opts ...metav1.PatchOptions) error {
	if m := must(meta.Accessor(obj)); m.GetDeletionTimestamp() != nil && len(m.GetFinalizers()) == 0 {
		return t.ObjectTracker.Delete(gvr, ns, m.GetName())
	}
	return t.ObjectTracker.Patch(gvr, obj, ns, opts...)
}

// createEvent gives each event a name of its own. A recorder names events after the time, and a
// fake clock stands still while code runs, so the second of two events would be refused.
func (t tracker) createEvent(action clienttesting.Action) (handled bool, _ runtime.Object, _ error) {
	event := action.(clienttesting.CreateAction).GetObject().DeepCopyObject()
	m := must(meta.Accessor(event))
	m.SetName(m.GetName() + "." + uuid.NewString())
	return true, event, t.Create(action.GetResource(), event, m.GetNamespace())
}

func (t tracker) checkUID(action clienttesting.Action) (handled bool, _ runtime.Object, _ error) {
	patch := action.(clienttesting.PatchAction)
	var want metav1.PartialObjectMetadata
	obj, err := t.Get(patch.GetResource(), patch.GetNamespace(), patch.GetName())
	if err == nil && json.Unmarshal(patch.GetPatch(), &want) == nil && want.UID != "" && want.UID != must(meta.Accessor(obj)).GetUID() {
		return true, nil, apierrors.NewConflict(patch.GetResource().GroupResource(), patch.GetName(), errors.New("the UID differs"))
	}
	return false, nil, nil
}
