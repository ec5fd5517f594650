//go:build e2e && linux

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestClusterRunsTheChartWhateverTheControlPlanesLabelSays(t *testing.T) {
	c := newRealCluster(t)
	pods, err := c.kube.CoreV1().Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{LabelSelector: "release=ccm"})
	require.NoError(t, err)
	var values []string
	for _, pod := range pods.Items {
		assert.Equal(t, corev1.PodRunning, pod.Status.Phase)
		values = append(values, c.awaitNode(t, pod.Spec.NodeName, "Ready", isReady).Labels["node-role.kubernetes.io/control-plane"])
	}
	assert.ElementsMatch(t, []string{"true", ""}, values)
}

func TestClusterRunsTheChartAsADeployment(t *testing.T) {
	c := newRealCluster(t)
	c.configure(t, "", "--set=kind=Deployment")
	t.Cleanup(func() { c.configure(t, "", "--set=kind=DaemonSet") })
	await(t, "a Pod in each region", func() bool {
		pods, err := c.kube.CoreV1().Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{LabelSelector: "release=ccm"})
		require.NoError(t, err)
		regions := map[string]bool{}
		for _, pod := range pods.Items {
			if pod.OwnerReferences[0].Kind == "ReplicaSet" && pod.Status.Phase == corev1.PodRunning {
				regions[c.awaitNode(t, pod.Spec.NodeName, "Ready", isReady).Labels[corev1.LabelTopologyRegion]] = true
			}
		}
		return len(regions) == 2
	})
}

func TestClusterRemovesADeadMemberAtAFullQuota(t *testing.T) {
	c := newRealCluster(t)
	svc := c.service(t, "quota")
	spares := c.addNodes(t, c.east, c.servers(t, "east", 3)...)
	dead, joining, staying := spares[0], spares[1:], c.nodes[c.east][0]
	c.deploy(t, svc, staying)
	c.ccm.apply(t, svc, c.onlyOn(t, svc.name, staying, dead), listening(tcp(80)), toItsPods)

	c.limitMembers(t, "east", 2)
	c.onlyOn(t, svc.name, joining...)
	svc.awaitCondition(t, "LoadBalancerSynced", "Failed")
	c.DeleteServer(t, "east", dead.ID)
	await(t, "the dead member to make room for one of the two", func() bool {
		members := svc.membersInUse(t, c.east)
		return len(members) == 2 && members[staying.Name] && (members[joining[0].Name] || members[joining[1].Name])
	})
	awaitAnswers(t, c.client, httpURL(svc.awaitAddress(t), 80), staying)
}

func TestClusterPodReachesAPortThatEndsTLS(t *testing.T) {
	c := newRealCluster(t)
	svc, server := c.service(t, "tls"), c.nodes[c.east][0]
	c.deploy(t, svc, server)
	c.ccm.apply(t, svc, listening(tcp(80), tcp(443)), toItsPods)
	address := svc.awaitAddress(t)
	ref, certificate := c.storeCertificate(t, "east", address)
	c.ccm.apply(t, svc, annotated("default-tls-container-ref", ref), annotated("tls-ports", "443"))
	assert.Equal(t, new(corev1.LoadBalancerIPModeProxy), svc.get(t).Status.LoadBalancer.Ingress[0].IPMode)
	awaitAnswers(t, c.client, httpURL(address, 80), server)
	awaitAnswers(t, c.client.Trusting(certificate), "https://"+address, server)

	pods := c.kube.CoreV1().Pods(metav1.NamespaceDefault)
	_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: svc.name + "-client"}, Spec: corev1.PodSpec{
		NodeName: c.nodes[c.east][1].Name, RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{
			{Name: "tls", Image: "localhost/echo:lab", Args: []string{"--fetch", "https://" + address, string(certificate)}},
			{Name: "plain", Image: "localhost/echo:lab", Args: []string{"--fetch", httpURL(address, 80), ""}},
		},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { c.kubectl(t, "delete", "pod/"+svc.name+"-client") })
	var status corev1.PodStatus
	await(t, "the client to end", func() bool {
		pod, err := pods.Get(t.Context(), svc.name+"-client", metav1.GetOptions{})
		require.NoError(t, err)
		status = pod.Status
		return status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	})
	assert.Equal(t, corev1.PodSucceeded, status.Phase, "%+v", status.ContainerStatuses)
}
