// Package capi is a machine controller on controller-runtime, with the versions of Cluster API Provider OpenStack v0.14.
package capi

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// reconciler gives a Node the provider ID of its server, with the credentials of a tenant's Secret.
type reconciler struct {
	client.Client
	pools regions.Cache
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var secret corev1.Secret
	if err := r.Get(ctx, client.ObjectKey{Namespace: "tenant", Name: "cloud"}, &secret); err != nil {
		return ctrl.Result{}, err
	}
	cfg, err := config.FromSecret(secret.Data, config.Options{Clouds: []string{"west"}, NoFiles: true})
	if err != nil {
		return ctrl.Result{}, err
	}
	pool, err := r.pools.Pool(cfg)
	if err != nil {
		return ctrl.Result{}, err
	}
	var node corev1.Node
	if err := r.Get(ctx, req.NamespacedName, &node); err != nil {
		return ctrl.Result{}, err
	}
	metadata, err := instances.New(pool, instances.Options{}).InstanceMetadata(ctx, &node)
	if err != nil {
		return ctrl.Result{}, err
	}
	node.Spec.ProviderID = metadata.ProviderID
	return ctrl.Result{}, r.Update(ctx, &node)
}

func TestReconcile(t *testing.T) {
	cloud := openstacktest.New(t, "east", "west")
	server := cloud.Region("west").AddServer("worker-1")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "cloud"},
		Data:       map[string][]byte{"clouds.yaml": cloud.CloudsYAML()},
	}
	r := &reconciler{Client: fake.NewClientBuilder().WithObjects(node, secret).Build()}

	_, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(node)})
	require.NoError(t, err)
	require.NoError(t, r.Get(t.Context(), client.ObjectKeyFromObject(node), node))
	assert.Equal(t, "openstack:///"+server.ID, node.Spec.ProviderID)
}
