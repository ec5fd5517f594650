//go:build helm

package chart_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/regionstack/regionstack/config"
)

const (
	chart = "../../../examples/ccm/chart"
	image = "image: {repository: registry.example/regionstack-ccm, tag: v1}\n"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// helm runs a command with these files of values, of which later ones win. An error holds what helm has printed.
func helm(t *testing.T, command []string, values ...string) (string, error) {
	t.Helper()
	for _, text := range values {
		path := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		command = append(command, "--values", path)
	}
	out, err := exec.CommandContext(t.Context(), "helm", command...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", errors.New(string(out) + string(exit.Stderr))
	}
	require.NoError(t, err)
	return string(out), nil
}

func template(t *testing.T, values ...string) (string, error) {
	t.Helper()
	return helm(t, []string{"template", "ccm", chart, "--namespace=kube-system"}, values...)
}

// release is what the chart renders.
type release struct {
	// manifests holds the YAML of each resource under "KIND NAME".
	manifests map[string]string
	daemonSet appsv1.DaemonSet
	// config is what the Secret's cloud.conf loads as, if there is a Secret.
	config *config.Config
}

func render(t *testing.T, values ...string) release {
	t.Helper()
	out, err := template(t, values...)
	require.NoError(t, err)
	r := release{manifests: split(t, out)}
	for name, text := range r.manifests {
		switch kind, _, _ := strings.Cut(name, " "); kind {
		case "DaemonSet":
			r.daemonSet = decode[appsv1.DaemonSet](t, text)
		case "Secret":
			r.config, err = config.Parse(decode[corev1.Secret](t, text).Data["cloud.conf"], config.Options{AllowFiles: true})
			require.NoError(t, err)
		}
	}
	return r
}

func split(t *testing.T, stream string) map[string]string {
	t.Helper()
	manifests := map[string]string{}
	for text := range strings.SplitSeq(stream, "\n---\n") {
		var object metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(text), &object))
		manifests[object.Kind+" "+object.Name] = text
	}
	return manifests
}

// decode refuses a field that the type lacks.
func decode[T any](t *testing.T, text string) (object T) {
	t.Helper()
	require.NotEmpty(t, text, "there is no %T", object)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &object))
	return object
}

// contents returns values that give the text of a cloud.conf.
func contents(t *testing.T, conf string) string {
	t.Helper()
	data, err := yaml.Marshal(map[string]string{"cloudConfigContents": conf})
	require.NoError(t, err)
	return image + string(data)
}

func (r release) container() corev1.Container { return r.daemonSet.Spec.Template.Spec.Containers[0] }
