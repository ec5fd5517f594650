package loadbalancer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/klog/v2"
)

// A cluster's ID is the UID of its Service default/kubernetes. Every cluster has that Service, and OCCM's role may list it.
const apiService = "kubernetes"

// clusterIDLife is how long a program without informers goes by one answer.
const clusterIDLife = time.Hour

type clusterIDAnswer struct {
	id string
	at time.Time
}

// clusterID returns "" if the ID is not known. It makes no request.
func (k *kubeAPI) clusterID() string {
	if svc := k.cachedService(metav1.NamespaceDefault, apiService); svc != nil {
		return string(svc.UID)
	}
	if last := k.lastClusterID.Load(); last != nil {
		return last.id
	}
	return ""
}

// readClusterID asks the API server, unless an informer or a recent answer has the ID.
func (k *kubeAPI) readClusterID(ctx context.Context) {
	last := k.lastClusterID.Load()
	isRecent := last != nil && time.Since(last.at) < clusterIDLife
	client, err := k.requireClient()
	if isRecent || k.serviceLister.Load() != nil || err != nil {
		return
	}
	list, err := client.CoreV1().Services(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, apiService).String(),
	})
	if err != nil { // The next call asks again, and adds the tags that are missing.
		klog.FromContext(ctx).Error(err, "Cannot read the Service default/kubernetes, so resources do not get the cluster's tag")
		return
	}
	answer := &clusterIDAnswer{at: time.Now()}
	for _, svc := range list.Items {
		if svc.Name == apiService {
			answer.id = string(svc.UID)
		}
	}
	k.lastClusterID.Store(answer)
}
