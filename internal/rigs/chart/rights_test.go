//go:build helm

package chart_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// rights returns a line for each resource of each role. That of a Role starts with "local".
func rights(t *testing.T, manifests map[string]string) (lines []string) {
	t.Helper()
	for name, text := range manifests {
		kind, _, _ := strings.Cut(name, " ")
		scope, isRole := map[string]string{"ClusterRole": "", "Role": "local "}[kind]
		if !isRole {
			continue
		}
		for _, rule := range decode[rbacv1.Role](t, text).Rules {
			for _, resource := range rule.Resources {
				what := strings.Join(append([]string{resource}, rule.ResourceNames...), " ")
				lines = append(lines, scope+what+": "+strings.Join(rule.Verbs, " "))
			}
		}
	}
	return lines
}

func TestOnlyTheRightsThatAreUsedAreGiven(t *testing.T) {
	const leases = "leases: get create update"
	always := []string{
		"nodes: get list watch patch update delete", "nodes/status: patch", "services: list watch patch", "services/status: patch",
		"events: create patch", "endpointslices: list watch", "local leases: list watch",
		"local configmaps extension-apiserver-authentication: get list watch",
	}
	byDefault := []string{"local " + leases}
	assert.ElementsMatch(t, slices.Concat(always, byDefault), rights(t, split(t, read(t, "../../../examples/ccm/deploy/rbac.yaml"))))

	const accounts = " cloud-controller-manager node-controller route-controller service-controller: "
	withAccounts := []string{
		"local " + leases, "local serviceaccounts: create", "local serviceaccounts" + accounts + "get", "local serviceaccounts/token" + accounts + "create",
	}
	for args, more := range map[string][]string{
		`""`: byDefault,
		`[--use-service-account-credentials=false]`:  byDefault,
		`[--use-service-account-credentials, --v=2]`: withAccounts,
		`"- --use-service-account-credentials=true"`: withAccounts,
		`[--leader-elect-resource-namespace=mine]`:   {leases},
	} {
		assert.ElementsMatch(t, slices.Concat(always, more), rights(t, render(t, login+"controllerExtraArgs: "+args).manifests), args)
	}
}

func TestTheRoleIsInKubeSystemWhereverTheReleaseIs(t *testing.T) {
	out, err := helm(t, []string{"template", "ccm", chart, "--namespace=cloud"}, login)
	require.NoError(t, err)
	manifests := split(t, out)
	binding := decode[rbacv1.RoleBinding](t, manifests["RoleBinding system:cloud-controller-manager"])
	assert.Equal(t, "kube-system", decode[rbacv1.Role](t, manifests["Role "+binding.RoleRef.Name]).Namespace)
	assert.Equal(t, "kube-system", binding.Namespace)
	assert.Equal(t, "cloud", binding.Subjects[0].Namespace)
}

func TestOnlyTheNodesFilesThatTheConfigNamesAreMounted(t *testing.T) {
	const file = "/etc/kubernetes/pki/openstack.pem"
	const conf = "[Global]\nauth-url = https://k.example\nregion = east\ntoken = t\n"
	naming := func(path string) string {
		return login + fmt.Sprintf("  regions: {west: {global: {auth-url: u, region: r, token: t, ca-file: %s}}}\n", path)
	}
	mounting := func(path string) string {
		return fmt.Sprintf("extraVolumes: [{name: ca, configMap: {name: ca}}]\nextraVolumeMounts: [{name: ca, mountPath: %s}]", path)
	}
	for values, want := range map[string][]string{
		login:                        nil,
		naming("/etc/config/ca.pem"): nil,
		naming(file):                 {file},
		naming(file) + mounting("/etc/kubernetes/pki/"):     nil,
		naming(file) + mounting(file):                       nil,
		naming(file) + mounting("/etc/kubernetes/pki/open"): {file},
		contents(t, conf+"ca-file="+file+"\r\n"):            {file},
		contents(t, conf+"# ca-file = "+file):               nil,
		image + "secret: {create: false}":                   nil,
	} {
		out, err := template(t, values)
		require.NoError(t, err)
		pod := decode[appsv1.DaemonSet](t, split(t, out)["DaemonSet openstack-cloud-controller-manager"]).Spec.Template.Spec
		var got []string
		for _, volume := range pod.Volumes {
			if volume.HostPath != nil {
				got = append(got, volume.HostPath.Path)
				assert.Contains(t, pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: volume.HostPath.Path, ReadOnly: true})
			}
		}
		assert.Equal(t, want, got, values)
	}
}
