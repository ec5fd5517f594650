// Package lab lets tests use a running lab: two real OpenStack regions and a
// Kubernetes cluster, started by the script in this folder.
//
// A cloud is a login, named as in the lab's clouds.yaml: "east", "east-admin",
// "east-other" or "east-appcred", and the same for "west". Every method fails
// its test on an error.
package lab

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/regionstack/regionstack/config"
)

// Lab is a lab that is up.
type Lab struct {
	dir string
	// rootPID is that of a process whose root is the lab's root folder.
	rootPID string
	clouds  map[string]cloud
}

// cloud is an entry of clouds.yaml. It is not read with package config, which
// the lab is there to test.
type cloud struct {
	Region string `yaml:"region_name"`
	Auth   struct {
		URL              string        `yaml:"auth_url"`
		Username         string        `yaml:"username"`
		Password         config.Secret `yaml:"password"`
		UserDomain       string        `yaml:"user_domain_name"`
		Project          string        `yaml:"project_name"`
		ProjectDomain    string        `yaml:"project_domain_name"`
		CredentialID     string        `yaml:"application_credential_id"`
		CredentialSecret config.Secret `yaml:"application_credential_secret"`
	} `yaml:"auth"`
}

// Open returns the lab in $LAB_DIR, or in the script's default folder.
func Open(t testing.TB) *Lab {
	t.Helper()
	dir := cmp.Or(os.Getenv("LAB_DIR"), filepath.Join(os.TempDir(), "openstack-lab"))
	data, err := os.ReadFile(filepath.Join(dir, "clouds.yaml"))
	require.NoError(t, err, "no lab is up: use internal/rigs/e2e/run, or see CONTRIBUTING.md")
	var file struct {
		Clouds map[string]cloud `yaml:"clouds"`
	}
	require.NoError(t, yaml.Unmarshal(data, &file))
	data, err = os.ReadFile(filepath.Join(dir, "run", "root.pid"))
	require.NoError(t, err)
	pid, _, _ := strings.Cut(string(data), " ")
	return &Lab{dir: dir, rootPID: pid, clouds: file.Clouds}
}

// Region returns the login and Keystone region of a cloud.
func (l *Lab) Region(t testing.TB, cloud string) config.Region {
	t.Helper()
	c, ok := l.clouds[cloud]
	require.True(t, ok, "the lab has no cloud %q", cloud)
	return config.Region{KeystoneRegion: c.Region, Auth: config.Auth{
		URL:                         c.Auth.URL,
		Username:                    c.Auth.Username,
		Password:                    c.Auth.Password,
		UserDomainName:              c.Auth.UserDomain,
		ProjectName:                 c.Auth.Project,
		ProjectDomainName:           c.Auth.ProjectDomain,
		ApplicationCredentialID:     c.Auth.CredentialID,
		ApplicationCredentialSecret: c.Auth.CredentialSecret,
	}}
}

// SharedKeystone reports whether both regions are in one Keystone's catalog.
func (l *Lab) SharedKeystone() bool { return l.clouds["east"].Auth.URL == l.clouds["west"].Auth.URL }

// Kubeconfig returns the path of the admin's kubeconfig.
func (l *Lab) Kubeconfig() string { return filepath.Join(l.dir, "kubeconfig") }

// Kubectl returns the path of the lab's kubectl.
func (l *Lab) Kubectl(t testing.TB) string { return l.program(t, "KUBECTL") }

// CoreDNS returns the path of the lab's coredns.
func (l *Lab) CoreDNS(t testing.TB) string { return l.program(t, "COREDNS") }

// Helm returns the path of the lab's helm.
func (l *Lab) Helm(t testing.TB) string { return l.program(t, "HELM") }

func (l *Lab) program(t testing.TB, variable string) string {
	t.Helper()
	_, rest, found := strings.Cut(l.run(t, "env"), "export "+variable+"=")
	require.True(t, found, "the lab has no %s: run 'lab install'", variable)
	path, _, _ := strings.Cut(rest, "\n")
	return path
}

// IDs are those of what a region is seeded with.
type IDs struct {
	// Project is demo, the project of the clouds REGION and REGION-appcred.
	Project string `json:"project"`
	// Flavor is m1.small.
	Flavor          string `json:"flavor"`
	Image           string `json:"image"`
	Network         string `json:"network"`
	Subnet          string `json:"subnet"`
	Router          string `json:"router"`
	ExternalNetwork string `json:"external_network"`
	ExternalSubnet  string `json:"external_subnet"`
}

// IDs returns the IDs of a region.
func (l *Lab) IDs(t testing.TB, region string) IDs {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(l.dir, "data", region, "ids.json"))
	require.NoError(t, err)
	var ids IDs
	require.NoError(t, json.Unmarshal(data, &ids))
	return ids
}

// Stop makes APIs of a region ("keystone", "nova", ...; all if none is named)
// refuse connections, until Start or the end of the test.
func (l *Lab) Stop(t testing.TB, region string, apis ...string) {
	t.Helper()
	t.Cleanup(func() { l.Start(t, region, apis...) })
	l.run(t, append([]string{"stop", region}, apis...)...)
}

// Freeze is like Stop, but connections are accepted and never answered.
func (l *Lab) Freeze(t testing.TB, region string, apis ...string) {
	t.Helper()
	t.Cleanup(func() { l.Start(t, region, apis...) })
	l.run(t, append([]string{"freeze", region}, apis...)...)
}

// Start ends an outage, and returns once the APIs answer.
func (l *Lab) Start(t testing.TB, region string, apis ...string) {
	t.Helper()
	l.run(t, append([]string{"start", region}, apis...)...)
}

// ReplaceKubernetes starts the API server anew, with nothing in it. Its credentials change too.
func (l *Lab) ReplaceKubernetes(t testing.TB) {
	t.Helper()
	l.run(t, "kube-down")
	l.run(t, "kube-up")
}

// Abandon sets a load balancer that an outage has left pending to ERROR, so that it can be deleted.
func (l *Lab) Abandon(t testing.TB, region, id string) {
	t.Helper()
	l.run(t, "abandon", region, id)
}

// OVNMembersAreOnline reports whether OVN monitors members in a region, and has had an answer from each of them.
// It reads OVN's own database.
func (l *Lab) OVNMembersAreOnline(t testing.TB, region string) bool {
	t.Helper()
	states := strings.Fields(l.run(t, "monitors", region))
	return slices.Equal(slices.Compact(states), []string{"online"})
}

func (l *Lab) run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := l.command(t, args...).CombinedOutput()
	require.NoError(t, err, "lab %s: %s", strings.Join(args, " "), out)
	return string(out)
}

// sourceDir is asked of Go, because tests run in the folder of their own package.
var sourceDir = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/regionstack/regionstack/internal/rigs/lab").Output()
})

func (l *Lab) command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	src, err := sourceDir()
	require.NoError(t, err, "finding the lab's script")
	cmd := exec.Command(filepath.Join(strings.TrimSpace(string(src)), "lab"), args...)
	cmd.Env = append(os.Environ(), "LAB_DIR="+l.dir)
	return cmd
}
