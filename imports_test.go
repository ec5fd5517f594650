package regionstack_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func kubernetesImports(t *testing.T, pkg string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
	require.NoError(t, err)
	return slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool { return !strings.Contains(path, "k8s.io/") })
}

func TestLightPackagesImportNothingOfKubernetes(t *testing.T) {
	for _, pkg := range []string{"./providerid", "./config", "./regions", "./instances/servergroups", "./openstacktest"} {
		assert.Empty(t, kubernetesImports(t, pkg), pkg)
	}
	assert.Contains(t, kubernetesImports(t, "./instances"), "k8s.io/cloud-provider")
}
