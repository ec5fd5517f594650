package instances

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/kubenode"
)

const (
	patchTimeout = 10 * time.Second
	// After a patch has failed, no Node is patched for a while, so that a status pass does not fail once for each.
	failedPatchPause    = time.Minute
	forbiddenPatchPause = time.Hour
)

// labeller adds the labels that say where a server was found to Nodes that another controller has initialised.
type labeller struct {
	mu        sync.Mutex
	client    kubernetes.Interface
	notBefore time.Time
}

// missingLabels returns the labels to add to a Node whose server was found. It replaces none.
func missingLabels(node *corev1.Node, ref nodeRef, found answer) map[string]string {
	// The project label vouches for the region label, so it must not stand beside a wrong one.
	isMislabelled := len(ref.labelled) > 0 && !slices.Contains(ref.labelled, found.cache.region)
	if kubenode.Uninitialized(node) || ref.id.IsZero() || isMislabelled {
		return nil
	}
	missing := map[string]string{}
	if project := found.metadata.AdditionalLabels[LabelProjectID]; ref.project == "" && project != "" {
		missing[LabelProjectID] = project
	}
	if ref.label == "" && found.metadata.Region != "" {
		missing[corev1.LabelTopologyRegion] = found.metadata.Region
	}
	return missing
}

// add patches a Node. It only logs a failure: the lookup has worked, and a later status pass tries again.
func (l *labeller) add(ctx context.Context, node *corev1.Node, labels map[string]string) {
	l.mu.Lock()
	client, isPaused := l.client, time.Now().Before(l.notBefore)
	l.mu.Unlock()
	if client == nil || isPaused || len(labels) == 0 {
		return
	}
	// The UID keeps the labels off a later Node of the same name.
	metadata := map[string]any{"labels": labels}
	if node.UID != "" {
		metadata["uid"] = node.UID
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata}) // Strings always marshal.
	limited, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	_, err := client.CoreV1().Nodes().Patch(limited, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	nodeHasGone := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)
	if err == nil || nodeHasGone || ctx.Err() != nil {
		return
	}
	pause := failedPatchPause
	if apierrors.IsForbidden(err) {
		pause = forbiddenPatchPause
	}
	klog.FromContext(ctx).Error(err, "Cannot label a Node with its project and region; the controller's role needs patch on nodes",
		"node", node.Name, "retryAfter", pause)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notBefore = time.Now().Add(pause)
}
