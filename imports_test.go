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
	isTheFakes := func(pkg string) bool { return strings.HasPrefix(pkg+"/", module+"/openstacktest/") }
	assert.ElementsMatch(t, dependencies(t, "./config", module), slices.DeleteFunc(dependencies(t, "./openstacktest", module), isTheFakes))
}

// These packages decide without I/O. Among our packages that they use, only
// config may import net/http or gophercloud, whose types it needs.
func TestThePurePackagesImportNoClient(t *testing.T) {
	clients := []string{
		module + "/regions", module + "/instances", module + "/internal/openstack/rest", module + "/internal/transport",
		module + "/internal/openstack/lbaasclient", module + "/internal/openstack/neutronclient", module + "/loadbalancer/internal/regional", "k8s.io/client-go",
	}
	httpClients := []string{"net/http", "github.com/gophercloud"}
	const ownImports = `{{if and .Module .Module.Main}}{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}{{end}}`
	const dir = "./loadbalancer/internal/"
	lines := goList(t, "-deps", "-f", ownImports, dir+"findings", dir+"settings", dir+"placement", dir+"planner", dir+"rollout")
	require.NotEmpty(t, lines)
	for _, line := range lines {
		pkg, imported, _ := strings.Cut(line, " ")
		isImported := func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") }
		assert.False(t, slices.ContainsFunc(clients, isImported), "%s imports %s", pkg, imported)
		if pkg != module+"/config" {
			assert.False(t, slices.ContainsFunc(httpClients, isImported), "%s imports %s", pkg, imported)
		}
	}
}

func TestTheLibraryLeavesTheProcessToItsHost(t *testing.T) {
	banned := []string{
		"os.Exit", "log.Fatal", "klog.Fatal", "klog.Exit", "klog.FlushAndExit", "signal.Notify", "flag.",
		"os.Getenv", "os.LookupEnv", "os.Environ", "os.ExpandEnv", "os.Setenv", "os.User",
		"http.Default", "prometheus.MustRegister", "prometheus.Register", "prometheus.Default", "promauto.", "legacyregistry.",
		"cloudprovider.RegisterCloudProvider",
	}
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	paths := goList(t, "-deps", "-f", ownFiles, ".", "./instances/servergroups", "./loadbalancer/inventory", "./openstacktest")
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
