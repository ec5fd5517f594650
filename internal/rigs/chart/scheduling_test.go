//go:build helm

package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestTheControlPlanesLabelNeedOnlyExist(t *testing.T) {
	ofChart := render(t, login).daemonSet.Spec.Template.Spec
	ofManifests := decode[appsv1.DaemonSet](t, read(t, chart+"/../deploy/daemonset.yaml")).Spec.Template.Spec
	want := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.NodeSelectorOpExists},
	}}}
	for _, pod := range []corev1.PodSpec{ofChart, ofManifests} {
		assert.Empty(t, pod.NodeSelector)
		assert.Equal(t, want, pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
	}
	assert.Equal(t, ofChart.Tolerations, ofManifests.Tolerations)
}

func TestAUsersValueReplacesTheDefault(t *testing.T) {
	pod := func(values string) corev1.PodSpec { return render(t, login+values).daemonSet.Spec.Template.Spec }
	for _, values := range []string{"nodeSelector: {pool: infra}", "nodeSelector: {pool: infra, node-role.kubernetes.io/control-plane: null}"} {
		selected := pod(values)
		assert.Equal(t, map[string]string{"pool": "infra"}, selected.NodeSelector)
		assert.Nil(t, selected.Affinity)
	}
	assert.Nil(t, pod("nodeSelector: null").Affinity)

	const preferred = "[{weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}]"
	affinity := pod("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " + preferred + "}}").Affinity
	assert.Len(t, affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, 1)
	assert.NotNil(t, affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, "a preference must not spread the credentials to all Nodes")
	const required = "{nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}"
	terms := pod("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " + required + "}}").Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	assert.Equal(t, []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: "Exists"}}}}, terms)
	assert.NotNil(t, pod("affinity: {podAntiAffinity: {}}").Affinity.NodeAffinity, "that chooses no Nodes")

	secured := pod("podSecurityContext: {runAsNonRoot: true}\nsecurityContext: {privileged: true}")
	assert.Equal(t, &corev1.PodSecurityContext{RunAsNonRoot: new(true)}, secured.SecurityContext)
	assert.Equal(t, &corev1.SecurityContext{Privileged: new(true)}, secured.Containers[0].SecurityContext)
	assert.Nil(t, pod("podSecurityContext: null").SecurityContext)

	byDefault := pod("")
	assert.Equal(t, new(int64(1001)), byDefault.SecurityContext.RunAsUser)
	assert.Equal(t, new(false), byDefault.Containers[0].SecurityContext.AllowPrivilegeEscalation)
}

func TestADeploymentIsSpreadOverRegions(t *testing.T) {
	r := render(t, login+"kind: Deployment\nreplicas: 3")
	assert.Zero(t, r.daemonSet)
	deployment := decode[appsv1.Deployment](t, r.manifests["Deployment openstack-cloud-controller-manager"])
	assert.Equal(t, new(int32(3)), deployment.Spec.Replicas)

	pod := deployment.Spec.Template.Spec
	assert.Equal(t, render(t, login).container(), pod.Containers[0])
	assert.Nil(t, pod.Affinity.NodeAffinity, "a hosted control plane has no Nodes")
	assert.Equal(t, corev1.LabelHostname, pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey)
	require.Len(t, pod.TopologySpreadConstraints, 1)
	assert.Equal(t, corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyRegion, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: deployment.Spec.Selector,
	}, pod.TopologySpreadConstraints[0])
}
