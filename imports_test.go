package regionstack_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

func dependencies(t *testing.T, pkg, part string) []string {
	t.Helper()
	return slices.DeleteFunc(goList(t, "-deps", pkg), func(path string) bool { return !strings.Contains(path, part) })
}

func TestLightPackagesImportNothingOfKubernetes(t *testing.T) {
	for _, pkg := range []string{"./providerid", "./config", "./regions", "./instances/servergroups", "./openstacktest"} {
		assert.Empty(t, dependencies(t, pkg, "k8s.io/"), pkg)
	}
	assert.Contains(t, dependencies(t, "./instances", "k8s.io/"), "k8s.io/cloud-provider")
}

// A fake that shared the client's code would share its mistakes.
func TestTheFakeImportsOnlyConfig(t *testing.T) {
	assert.ElementsMatch(t, append(dependencies(t, "./config", module), module+"/openstacktest"), dependencies(t, "./openstacktest", module))
}

func TestTheLibraryLeavesTheProcessToItsHost(t *testing.T) {
	banned := []string{
		"os.Exit", "log.Fatal", "klog.Fatal", "klog.Exit", "klog.FlushAndExit", "signal.Notify", "flag.",
		"os.Getenv", "os.LookupEnv", "os.Environ", "os.ExpandEnv", "os.Setenv", "os.User",
		"http.Default", "prometheus.MustRegister", "prometheus.Register", "prometheus.Default", "promauto.", "legacyregistry.",
		"cloudprovider.RegisterCloudProvider",
	}
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	paths := goList(t, "-deps", "-f", ownFiles, ".", "./instances/servergroups", "./openstacktest")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				assert.False(t, node.Recv == nil && node.Name.Name == "init", "%s has an init function", path)
			case *ast.SelectorExpr:
				name := types.ExprString(node)
				assert.False(t, slices.ContainsFunc(banned, func(prefix string) bool { return strings.HasPrefix(name, prefix) }), "%s uses %s", path, name)
			}
		}
	}
}
