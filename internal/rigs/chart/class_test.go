//go:build helm

package chart_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const plainLogin = "[Global]\nauth-url=https://keystone.example\nuser-id=u\npassword=p\ntenant-id=t\n"

func TestAReleaseWithAClassFitsBesideOneWithout(t *testing.T) {
	const monitored = "serviceMonitor: {enabled: true}\nprometheusRule: {enabled: true}\n"
	plain := render(t, contents(t, plainLogin), monitored)
	for source, values := range map[string]string{
		"value": contents(t, plainLogin) + "loadBalancerClass: example.com/stretched\n",
		"key":   contents(t, plainLogin+"[LoadBalancer]\nload-balancer-class = example.com/stretched\n"),
	} {
		class := render(t, values, monitored)
		assert.Len(t, class.manifests, len(plain.manifests), source)
		for name, text := range class.manifests {
			if name != " " {
				assert.NotContains(t, plain.manifests, name, source)
			}
			assert.NotContains(t, text, "10258", name)
			assert.NotContains(t, text, "nodes/status", name)
		}
		pod := class.daemonSet.Spec.Template.Spec
		assert.Contains(t, class.manifests, "ServiceAccount "+pod.ServiceAccountName)
		assert.Contains(t, class.manifests, "Secret "+pod.Volumes[0].Secret.SecretName)
		assert.Contains(t, class.container().Args, "--load-balancer-class=example.com/stretched")
		assert.NotContains(t, strings.Join(class.container().Args, " "), "--controllers")
	}
}

func TestAReleaseWithAClassCanShareTheSecret(t *testing.T) {
	class := render(t, image+"secret: {create: false}\nloadBalancerClass: stretched\n")
	assert.Equal(t, "cloud-config", class.daemonSet.Spec.Template.Spec.Volumes[0].Secret.SecretName)
}
