package controller

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

var eventSource = corev1.EventSource{Component: "cloud-provider-openstack"}

type event struct {
	// kind is Normal or Warning.
	kind, reason, message string
}

func (e event) text() string { return ownership.Truncate(e.message, rollout.MaxMessage) }

// sender puts an event on a Service.
type sender func(*corev1.Service, event)

// startRecorder returns a sender that never waits. It works until ctx ends.
func startRecorder(ctx context.Context, kube *kubeAPI) sender {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// A combined event shows only its last message. This is more than a Service has warnings at one time.
		MaxEvents: 25,
		// Each reason has its own budget, so that a flood of warnings hides no failover.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartStructuredLogging(0)
	broadcaster.StartRecordingToSink(eventSink{ctx, kube})
	recorder := broadcaster.NewRecorder(scheme.Scheme, eventSource)
	return func(svc *corev1.Service, e event) { recorder.Event(svc, e.kind, e.reason, e.text()) }
}

// sendAtOnce returns a sender that waits for the API server. A recorder cannot tell when it has sent all its events.
func sendAtOnce(ctx context.Context, kube *kubeAPI) sender {
	return func(svc *corev1.Service, e event) {
		now := metav1.Now()
		_, err := eventSink{ctx, kube}.Create(&corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: svc.Namespace},
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: svc.Namespace, Name: svc.Name, UID: svc.UID},
			Source:         eventSource, Type: e.kind, Reason: e.reason, Message: e.text(),
			FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot create an event", "service", klog.KObj(svc), "reason", e.reason, "message", e.message)
		}
	}
}

// eventSink is a record.EventSink whose requests end with a context.
type eventSink struct {
	ctx  context.Context
	kube *kubeAPI
}

// Create chooses a random name. The recorder's is made of the time, which two events can share.
func (s eventSink) Create(e *corev1.Event) (*corev1.Event, error) {
	client, err := s.kube.requireClient()
	if err != nil {
		return nil, err
	}
	e = e.DeepCopy()
	e.Name = e.InvolvedObject.Name + "." + rand.String(16)
	return client.CoreV1().Events(e.Namespace).Create(s.ctx, e, metav1.CreateOptions{})
}

func (s eventSink) Patch(e *corev1.Event, data []byte) (*corev1.Event, error) {
	client, err := s.kube.requireClient()
	if err != nil {
		return nil, err
	}
	return client.CoreV1().Events(e.Namespace).Patch(s.ctx, e.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{})
}

// Update is part of the interface, and the recorder never calls it.
func (s eventSink) Update(e *corev1.Event) (*corev1.Event, error) { return s.Create(e) }

// repeatEventAfter is a little less than the time after which Kubernetes deletes an event.
const repeatEventAfter = 50 * time.Minute

// sentEvents holds when each of a Service's lasting problems last had an event. Every sync sees them again.
type sentEvents map[event]time.Time

// note reports whether an event is due, and counts it as sent. Only warnings are repeated.
func (sent sentEvents) note(e event) (isDue bool) {
	maps.DeleteFunc(sent, func(e event, at time.Time) bool {
		return e.kind == corev1.EventTypeWarning && time.Since(at) >= repeatEventAfter
	})
	if _, isRecent := sent[e]; isRecent {
		return false
	}
	sent[e] = time.Now()
	return true
}
