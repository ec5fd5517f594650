package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartCluster returns once the Nodes east-1, east-2, west-1 and west-2 run the chart, with a
// config that has only the logins. An API server without such Nodes is replaced.
func (l *Lab) StartCluster(t testing.TB) {
	t.Helper()
	l.run(t, "cluster-up")
}

// HasKubelets reports whether the cluster is that of StartCluster.
func (l *Lab) HasKubelets() bool {
	_, err := os.Stat(filepath.Join(l.dir, "data", "nodes"))
	return err == nil
}

// Join runs a kubelet and kube-proxy on a server, until the server is deleted.
func (l *Lab) Join(t testing.TB, region, server string) {
	t.Helper()
	l.run(t, "join", region, server)
}

// ControllerLog returns what the chart's present Pods have logged, in the order of time.
func (l *Lab) ControllerLog(t testing.TB) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(l.dir, "data/nodes/*/log/pods/kube-system_*cloud-controller-manager*/*/*.log"))
	require.NoError(t, err)
	var lines []string
	for _, path := range paths {
		data, _ := os.ReadFile(path) // The Pod has just been deleted.
		lines = slices.AppendSeq(lines, strings.Lines(string(data)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// Serve makes a server answer HTTP and UDP on exactly these ports, until the end of
// the test. With no ports it answers nothing, as a dead member does.
func (l *Lab) Serve(t testing.TB, region, server string, ports ...int) {
	t.Helper()
	args := []string{"serve", region, server}
	if len(ports) > 0 {
		t.Cleanup(func() { l.run(t, "serve", region, server) })
	}
	for _, port := range ports {
		args = append(args, strconv.Itoa(port))
	}
	l.run(t, args...)
}

// Kill makes a whole site, or only one of its servers, drop all packets until Revive or the end of the test.
func (l *Lab) Kill(t testing.TB, region string, server ...string) {
	t.Helper()
	t.Cleanup(func() { l.Revive(t, region) })
	l.run(t, append([]string{"kill", region}, server...)...)
}

// Connection is one of a site's two ways out.
type Connection string

// The connections.
const (
	// Uplink leads to the Internet.
	Uplink Connection = "uplink"
	// Link leads to the other site and to the control plane.
	Link Connection = "link"
)

// Cut makes a site's connection drop all packets until Revive or the end of the test.
func (l *Lab) Cut(t testing.TB, region string, which Connection) {
	t.Helper()
	t.Cleanup(func() { l.Revive(t, region) })
	l.run(t, "cut", region, string(which))
}

// Revive ends every Kill and Cut in a region.
func (l *Lab) Revive(t testing.TB, region string) {
	t.Helper()
	l.run(t, "revive", region)
}

// Signal sends a signal, such as "STOP", to processes that `lab status` lists.
func (l *Lab) Signal(t testing.TB, signal string, names ...string) {
	t.Helper()
	l.run(t, append([]string{"signal", signal}, names...)...)
}
