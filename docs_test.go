package regionstack_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	for _, dir := range []string{".", "config", "instances", "loadbalancer", "openstacktest", "internal/routes", "internal/rigs/bench", "internal/rigs/lab"} {
		names = append(names, path.Join(dir, "README.md"))
	}
	all := map[string]string{}
	for _, name := range append(names, "CONTRIBUTING.md", "CHANGELOG.md") {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		all[name] = string(text)
	}
	return all
}

// eachSample fails if the docs have no sample in the language.
func eachSample(t *testing.T, language string, check func(name, text string)) {
	found := 0
	for page, text := range pages(t) {
		for i, match := range fenced.FindAllStringSubmatch(text, -1) {
			if match[1] == language {
				found++
				check(fmt.Sprintf("%s_%d", strings.ReplaceAll(strings.TrimSuffix(page, ".md"), "/", "_"), i+1), match[2])
			}
		}
	}
	require.NotZero(t, found)
}

func TestCloudConfSamplesLoad(t *testing.T) {
	const logins = "[Global]\nauth-url=https://keystone.example\nuser-id=u\npassword=p\ntenant-id=t\nregion=east\n"
	const moreRegions = "regions=west,edge\n[Instances]\nprovider-id-format=regional\n"
	eachSample(t, "ini", func(name, text string) {
		switch {
		case strings.Contains(text, "[Global"):
		case strings.Contains(text, `"]`):
			text = logins + moreRegions + text
		default:
			text = logins + text
		}
		cfg, err := config.Parse([]byte(text), config.Options{AllowFiles: true})
		if assert.NoError(t, err, name) {
			assert.Empty(t, cfg.Warnings, name)
		}
	})
}

func TestYAMLSamplesLoad(t *testing.T) {
	eachSample(t, "yaml", func(name, text string) {
		switch {
		case strings.Contains(text, "kind: Service"):
			var svc corev1.Service
			text, deployment, _ := strings.Cut(text, "---\n")
			require.NoError(t, yaml.UnmarshalStrict([]byte(text), &svc), name)
			require.NoError(t, yaml.UnmarshalStrict([]byte(deployment), new(appsv1.Deployment)), name)
			assertPlansCleanly(t, &svc)
		case strings.Contains(text, "clouds:"):
			cfg, err := config.Parse([]byte(text), config.Options{AllowFiles: true})
			if assert.NoError(t, err, name) {
				assert.Empty(t, cfg.Warnings, name)
			}
		case strings.HasPrefix(text, "# values.yaml"): // internal/rigs/chart also renders these, which needs Helm.
			assert.NoError(t, yaml.UnmarshalStrict([]byte(text), new(map[string]json.RawMessage)), name)
		default: // Another tool's variables.
			assert.NoError(t, yaml.UnmarshalStrict([]byte(text), new(map[string]string)), name)
		}
	})
}

func assertPlansCleanly(t *testing.T, svc *corev1.Service) {
	fake := openstacktest.New(t, "east", "west")
	cloud, err := regionstack.New(fake.Config(), regionstack.Options{})
	require.NoError(t, err)
	var nodes []*corev1.Node
	for _, region := range []string{"east", "west"} {
		server := fake.Region(region).AddServer(region)
		node := kubesim.Joined(region, "openstack:///"+server.ID)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		nodes = append(nodes, node)
	}
	balancers, _ := cloud.LoadBalancer()
	svc = kubesim.New().AddService(svc) // That gives it node ports.
	plan, err := balancers.(*loadbalancer.LoadBalancer).Plan(t.Context(), "kubernetes", svc, nodes)
	assert.NoError(t, err)
	assert.Empty(t, plan.Warnings)
}

// sampleImports are the packages that a sample may use without saying so.
var sampleImports = []string{
	"context", "fmt", "net/http", "net/netip", "os", "testing", "testing/synctest", "time",
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers", "github.com/prometheus/client_golang/prometheus",
	"github.com/stretchr/testify/require", "k8s.io/cloud-provider", "k8s.io/klog/v2", module, module + "/config", module + "/instances/servergroups",
	"k8s.io/client-go/informers", "k8s.io/client-go/kubernetes", module + "/loadbalancer",
	module + "/openstacktest", module + "/providerid", module + "/regions",
}

const module = "github.com/regionstack/regionstack"

// Each sample is a package that exists only in an overlay. One of statements is about a fake region.
func TestGoSamplesCompile(t *testing.T) {
	dir, overlay, packages := t.TempDir(), map[string]string{}, []string{}
	eachSample(t, "go", func(name, text string) {
		if !strings.HasPrefix(text, "func ") {
			text = "func _(region *openstacktest.Region) {\n" + text + "}"
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, "package sample\n"+text, 0)
		require.NoError(t, err)
		source := "package sample\n"
		for _, pkg := range sampleImports {
			used := slices.ContainsFunc(file.Unresolved, func(id *ast.Ident) bool {
				return id.Name == strings.ReplaceAll(path.Base(strings.TrimSuffix(pkg, "/v2")), "-", "")
			})
			if used && len(file.Imports) == 0 {
				source += fmt.Sprintf("import %q\n", pkg)
			}
		}
		packages = append(packages, "./internal/sample_"+name)
		overlay["internal/sample_"+name+"/sample.go"] = filepath.Join(dir, name+".go")
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".go"), []byte(source+text), 0o600))
	})
	data, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), data, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"build", "-overlay", filepath.Join(dir, "overlay.json")}, packages...)...).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func anchors(text string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(text, -1) {
		all = append(all, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"), ""))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for page, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			target := page
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "in %s", page)
			if link[2] != "" {
				assert.Contains(t, anchors(all[target]), link[2], "%s links to %s", page, target)
			}
		}
		if strings.HasPrefix(page, "docs/") {
			assert.Contains(t, all["README.md"], "("+page+")")
		}
	}
}
