package regionstack_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/regionstack/regionstack/config"
)

// No test runs Cinder CSI. This one checks that the manifests have no unknown field, and that they fit the page's cloud.conf.
func TestCinderManifestsFitTheirConfig(t *testing.T) {
	sample := fenced.FindStringSubmatch(pages(t)["docs/volumes.md"])[2]
	require.True(t, strings.HasPrefix(sample, "[Global]\n"), "older volumes need the plain section")
	cfg, err := config.Parse([]byte(sample), config.Options{})
	require.NoError(t, err)
	var regions []string
	for _, region := range cfg.Regions {
		regions = append(regions, region.Name())
	}

	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	var withNodePlugin, withSecret, controllerArgs []string
	for _, file := range []string{"rbac", "controller", "nodes", "classes"} {
		text, err := os.ReadFile("examples/cinder/" + file + ".yaml")
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			object, _, err := decoder.Decode([]byte(document), nil, nil)
			require.NoError(t, err, file)
			switch object := object.(type) {
			case *appsv1.Deployment:
				controllerArgs = object.Spec.Template.Spec.Containers[0].Args
			case *appsv1.DaemonSet:
				pod := object.Spec.Template.Spec
				region := pod.NodeSelector[corev1.LabelTopologyRegion]
				assert.Contains(t, pod.Containers[0].Args, "--additional-topology="+corev1.LabelTopologyRegion+"="+region)
				withNodePlugin = append(withNodePlugin, region)
			case *corev1.Secret:
				withSecret = append(withSecret, object.StringData["cloud"])
			}
		}
	}
	assert.Equal(t, regions, withNodePlugin)
	assert.Equal(t, regions[1:], withSecret)
	assert.Contains(t, controllerArgs, "--cloud-name=,"+strings.Join(regions[1:], ","))
}
