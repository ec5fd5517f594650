//go:build helm

package chart_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/regionstack/regionstack/config"
)

const login = image + "cloudConfig:\n  global: {auth-url: 'https://k.example', region: east, token: t}\n"

func TestLint(t *testing.T) {
	for _, values := range []string{login, read(t, "testdata/occm.yaml"), read(t, "testdata/regions.yaml")} {
		_, err := helm(t, []string{"lint", "--strict", chart}, values)
		assert.NoError(t, err)
	}
}

func TestTheDefaultsHaveOCCMsNamesAndSelector(t *testing.T) {
	r := render(t, login)
	assert.ElementsMatch(t, []string{
		"DaemonSet openstack-cloud-controller-manager", "Secret cloud-config", "ServiceAccount cloud-controller-manager",
		"ClusterRole system:cloud-controller-manager", "ClusterRoleBinding system:cloud-controller-manager",
		"Role system:cloud-controller-manager", "RoleBinding system:cloud-controller-manager",
		"Role system:cloud-controller-manager:node-leases", "RoleBinding system:cloud-controller-manager:node-leases",
	}, slices.Collect(maps.Keys(r.manifests)))
	selector := map[string]string{"app": "openstack-cloud-controller-manager", "component": "controllermanager", "release": "ccm"}
	assert.Equal(t, selector, r.daemonSet.Spec.Selector.MatchLabels)
	assert.Contains(t, r.container().Args, "--bind-address=127.0.0.1")
	assert.Equal(t, "/healthz", r.container().LivenessProbe.HTTPGet.Path)
}

func TestEveryValueOfOCCMsChartHasItsEffect(t *testing.T) {
	r := render(t, read(t, "testdata/occm.yaml"))
	assert.ElementsMatch(t, []string{
		"DaemonSet occm", "Secret ccm-config", "ServiceAccount ccm-account", "ClusterRole ccm-role", "ClusterRoleBinding ccm-role",
		"Role ccm-role", "RoleBinding ccm-role",
		"Role ccm-role:node-leases", "RoleBinding ccm-role:node-leases", "Service occm", "ServiceMonitor occm", "ClusterRoleBinding system:occm:auth-delegate",
	}, slices.Collect(maps.Keys(r.manifests)))
	for name, text := range r.manifests {
		assert.Contains(t, text, "example.com/all: c", name)
	}
	assert.Contains(t, r.manifests["ServiceMonitor occm"], "prometheus: main")
	assert.Contains(t, r.manifests["ServiceMonitor occm"], "honorLabels: true")

	pod := r.daemonSet.Spec.Template
	assert.Equal(t, map[string]string{"app": "occm", "component": "controllermanager", "release": "ccm", "team": "b"}, pod.Labels)
	assert.Subset(t, pod.Labels, decode[corev1.Service](t, r.manifests["Service occm"]).Spec.Selector)
	assert.Subset(t, pod.Annotations, map[string]string{"example.com/pod": "a", "example.com/all": "c"})
	assert.Equal(t, decode[corev1.PodSpec](t, read(t, "testdata/occm-pod.yaml")), pod.Spec)

	assert.Equal(t, &config.Config{
		BlockStorage: map[string]string{"ignore-volume-az": "true"},
		Regions: []config.Region{{
			KeystoneRegion: "east",
			Auth: config.Auth{
				URL: "https://keystone.example/v3", Username: "robot", Password: "example", ProjectID: "0123",
				UserDomainName: "Default", ProjectDomainName: "Default",
			},
			TLS:          config.TLS{Insecure: true},
			Networking:   config.Networking{InternalNetworkNames: []string{"nodes"}},
			LoadBalancer: config.LoadBalancer{CreateMonitor: new(true), MonitorDelay: 7 * time.Second, MaxShared: 1000000, Provider: new("")},
			Route:        config.Route{RouterID: "r"},
		}},
	}, r.config)
}

func TestSeveralRegions(t *testing.T) {
	r := render(t, read(t, "testdata/regions.yaml"))
	assert.Empty(t, r.config.Warnings)
	require.Len(t, r.config.Regions, 3)
	east, north, west := r.config.Regions[0], r.config.Regions[1], r.config.Regions[2]
	assert.Equal(t, []string{"east", "north", "west"}, []string{east.Name(), north.Name(), west.Name()})
	assert.Equal(t, east.Auth, north.Auth)
	assert.Equal(t, config.Auth{URL: "https://west.example", ApplicationCredentialID: "a", ApplicationCredentialSecret: "s"}, west.Auth)
	assert.Equal(t, []bool{false, true, false}, []bool{east.LoadBalancer.Drain, north.LoadBalancer.Drain, west.LoadBalancer.Drain})
	assert.Equal(t, []string{"a", "b"}, north.Networking.PublicNetworkNames)
	assert.Empty(t, west.Networking.PublicNetworkNames)
	assert.Equal(t, config.Instances{ProviderIDFormat: config.ProviderIDRegional, ZonePrefix: "w-"}, west.Instances)
	assert.Equal(t, config.Networks{SubnetID: new("s"), FloatingSubnet: "office-*"}, west.LoadBalancer.Classes["office"])

	var rule struct{ Spec json.RawMessage }
	require.NoError(t, yaml.Unmarshal([]byte(r.manifests["PrometheusRule openstack-cloud-controller-manager"]), &rule))
	assert.YAMLEq(t, read(t, chart+"/alerts.yaml"), string(rule.Spec))
}

func TestPasswordsArriveIntact(t *testing.T) {
	for _, password := range []string{
		`a"b`, `"`, `'a'`, "a#b", "a ;b", `a\b`, `a\`, `\n`, `\"`, " a\t", "a\n[Global \"x\"]\nregion = b", "{{ .Release.Name }}", "$(HOME)",
		"007", "%s", "é\u00a0\u2028😀\x01", "<no value>",
	} {
		quoted, err := json.Marshal(password)
		require.NoError(t, err)
		r := render(t, image+fmt.Sprintf("cloudConfig: {global: {auth-url: 'https://k.example', user-id: u, tenant-id: t, password: %s}}", quoted))
		assert.Equal(t, password, string(r.config.Regions[0].Auth.Password))
		assert.Empty(t, r.config.Warnings)

		conf, err := r.config.MarshalCloudConf()
		require.NoError(t, err)
		assert.Equal(t, r.config, render(t, contents(t, string(conf))).config)
	}
}

func TestAConfigFromElsewhere(t *testing.T) {
	r := render(t, image+"secret: {create: false, name: mine}")
	assert.Nil(t, r.config)
	assert.Equal(t, "mine", r.daemonSet.Spec.Template.Spec.Volumes[0].Secret.SecretName)

	r = render(t, image+"secret: {enabled: false}\nextraVolumes: []\nextraVolumeMounts: []\nextraEnv: [{name: CLOUD_CONFIG, value: /vault/conf}]")
	assert.Empty(t, r.daemonSet.Spec.Template.Spec.Volumes)
	assert.Equal(t, []corev1.EnvVar{{Name: "CLUSTER_NAME", Value: "kubernetes"}, {Name: "CLOUD_CONFIG", Value: "/vault/conf"}}, r.container().Env)
}

func TestNoProbeGoesToAPortThatWasMoved(t *testing.T) {
	c := render(t, login+"controllerExtraArgs: [--secure-port=10999]").container()
	assert.Equal(t, "--secure-port=10999", c.Args[len(c.Args)-1])
	assert.Equal(t, []*corev1.Probe{nil, nil, nil}, []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe})
}

func TestOnThePodNetworkTheKubeletReachesTheProbes(t *testing.T) {
	r := render(t, login+"hostNetwork: false")
	assert.False(t, r.daemonSet.Spec.Template.Spec.HostNetwork)
	assert.Contains(t, r.container().Args, "--bind-address=0.0.0.0")
	assert.Empty(t, r.container().LivenessProbe.HTTPGet.Host)

	assert.Zero(t, render(t, login+"hostNetwork: false\nserviceMonitor: {enabled: true}").container().Ports[0].HostPort)
	assert.True(t, render(t, login+"hostNetwork: null").daemonSet.Spec.Template.Spec.HostNetwork)
}

func TestNullUnsetsAKey(t *testing.T) {
	r := render(t, login+"  loadBalancer: {drain: true, publish: healthy}", "cloudConfig: {loadBalancer: {drain: null, publish: null, lb-provider: null}}")
	assert.Zero(t, r.config.Regions[0].LoadBalancer)
}

func TestContentsMayStartWithAByteOrderMark(t *testing.T) {
	r := render(t, contents(t, "\ufeff[Global]\r\nauth-url = https://k.example\r\nregion = east\r\ntoken = t\r\n"))
	assert.Equal(t, "east", r.config.Regions[0].Name())
}

func TestValuesThatCannotWorkAreNamed(t *testing.T) {
	const hush = "zq7hush"
	const conf = "[Global]\nauth-url = https://k.example\nregion = east\ntoken = " + hush + "\n"
	west := func(keys string) string { return login + "  regions: {west: " + keys + "}" }
	westLogin := "{global: {auth-url: 'https://w.example', region: r, token: " + hush + "}}"
	withImage := func(value string) string { return strings.Replace(login, image, "image: "+value+"\n", 1) }
	for _, c := range []struct{ values, want string }{
		{withImage("{tag: v1}"), "image.repository is missing"},
		{withImage("{repository: r}"), "image.tag is missing"},
		{withImage("{repository: mirror.example/provider-os/openstack-cloud-controller-manager, tag: v1}"), "image.repository is OCCM's"},
		{image, "cloudConfig.global is empty"},
		{login + "cloudConfigContents: x", "cloudConfig and cloudConfigContents each say"},
		{login + "secret: {create: false}", "cloudConfig and secret.create: false each say"},
		{contents(t, conf) + "secret: {enabled: false}", "cloudConfigContents and secret.enabled: false each say"},
		{image + "cloudConfig: {global: {token: t}}", "cloudConfig.global has no auth-url"},
		{image + "cloudConfig: {global: {auth-url: u, username: u, password: ''}}", "cloudConfig.global has no login"},
		{image + "cloudConfig: {regions: {west: " + westLogin + "}}", "cloudConfig.global is empty"},
		{west("{}"), "cloudConfig.regions.west has no login"},
		{west("{loadBalancer: {drain: true}}"), "cloudConfig.regions.west has no login"},
		{west("{global: {auth-url: u, region: r, application-credential-id: a}}"), "cloudConfig.regions.west.global has no login"},
		{west("{global: {auth-url: u, token: t}}"), "cloudConfig.regions.west.global has no region"},
		{west("{global: {auth-url: u, token: t, region: r, region-alias: w}}"), "cloudConfig.regions.west.global has region-alias"},
		{login + "  regions: {east: " + westLogin + "}", `cloudConfig.regions.east.global: two regions are named "east"`},
		{west(westLogin) + "\n  route: {router-id: r}", "cloudConfig.route.router-id cannot work"},
		{login + "  networking: {public-network-name: \"" + hush + "\\r\"}", "cloudConfig.networking.public-network-name holds a CR"},
		{contents(t, "clouds: {}"), "cloudConfigContents has no [Global]"},
		{contents(t, conf+"[Global \"west\"]\nauth-url = u\ntoken = ; none"), `cloudConfigContents: [Global "west"] has no login`},
		{contents(t, conf+"[LoadBalancer \"west\"]"), `cloudConfigContents has a section for the region "west"`},
		{login + "  loadBalancer: {node-selector: [a=b, c=d]}", "cloudConfig.loadBalancer.node-selector cannot be a list"},
		{login + "  loadBalancer: {internal-lb: []}", "cloudConfig.loadBalancer.internal-lb cannot be a list"},
		{login + "  loadBalancer: {monitor-delay: 60}", "cloudConfig.loadBalancer.monitor-delay has no unit; write it as in 60s"},
		{west(westLogin) + "\n  loadBalancerClasses: {office@est: {subnet-id: s}}", `cloudConfig.loadBalancerClasses has the class "office@est"`},
		{login + "extraVolumeMounts: [{name: flexvolume-dir, mountPath: /f}]", `extraVolumeMounts has "flexvolume-dir"`},
		{login + "controllerExtraArgs: --v=4", "controllerExtraArgs is no list"},

		// The schema finds these.
		{image + "cloudConfig: {global: {auth-url: u, user-id: u, password: 007}}", "password"},
		{login + "  loadBalancer: {floating_network_id: a}", "floating_network_id"},
		{login + "  loadBalancer: {publish: some}", "publish"},
		{login + "  regions: {far west: {}}", "far west"},
		{west("{auth-url: u}"), "auth-url"},
		{login + "cluster: {name: ''}", "cluster"},
		{login + "kind: StatefulSet", "kind"},
		{login + "cloudconfig: {}", "cloudconfig"},
	} {
		_, err := template(t, c.values)
		if assert.ErrorContains(t, err, c.want, c.values) {
			assert.NotContains(t, err.Error(), hush)
		}
	}
}

func TestTheGuidesValuesRender(t *testing.T) {
	samples := regexp.MustCompile("(?ms)^```yaml\n(# values.yaml.*?)^```$").FindAllStringSubmatch(read(t, "../../../docs/install.md"), -1)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		assert.Empty(t, render(t, sample[1]).config.Warnings)
	}
}
