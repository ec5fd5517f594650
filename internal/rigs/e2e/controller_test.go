//go:build e2e && linux

package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// binary is examples/ccm, built once for all tests.
var binary string

// built returns the path of another example.
func built(example string) string { return filepath.Join(filepath.Dir(binary), example) }

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "regionstack-e2e")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "ccm")
	// These are the versions that the image has.
	build := exec.Command("go", "-C", "../../..", "build", "-modfile=examples/ccm/newest.mod", "-ldflags=-w", "-o", dir,
		"./examples/ccm", "./examples/machines", "./examples/preflight", "./examples/sweep")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // The lab builds its image so too, and the two share Go's cache.
	if out, err := build.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("building the examples: %w\n%s", err, out)
	}
	return m.Run(), nil
}

// forbidden is Kubernetes' word. OpenStack's "403 Forbidden" has a capital.
var forbidden = regexp.MustCompile(`.*forbidden.*`)

// launch says how to start a controller.
type launch struct {
	conf    string   // the text of cloud.conf
	base    []string // replaces the default flags
	flags   []string // these come last, so they win over the defaults
	env     []string // the whole environment
	program string   // replaces the binary of this checkout
}

// controller is a process of examples/ccm. For the chart's Pods it has only readLog.
type controller struct {
	cmd     *exec.Cmd
	dir     string // where cloud.conf is mounted
	readLog func(testing.TB) string
	exited  chan struct{}
}

// start returns a controller that has started its loops. It is stopped at the
// end of the test.
func (c *cluster) start(t *testing.T, l launch) *controller {
	t.Helper()
	ccm := c.spawn(t, l)
	t.Cleanup(func() { ccm.stop(t) })
	ccm.awaitLog(t, `Started "cloud-node-controller"`)
	ccm.awaitLog(t, `Started "cloud-node-lifecycle-controller"`)
	return ccm
}

// spawn returns a controller that has only just been executed. It has only the
// rights that the manifests give it. Its log is shown if the test fails.
func (c *cluster) spawn(t *testing.T, l launch) *controller {
	t.Helper()
	dir := t.TempDir()
	if l.base == nil {
		l.base = []string{
			"--cloud-provider=openstack",
			"--bind-address=127.0.0.1",
			"--secure-port=0",
			"--leader-elect=false",
			"--node-monitor-period=500ms",
			"--v=2",
		}
	}
	paths := []string{"--cloud-config=" + mount(t, dir, l.conf), "--kubeconfig=" + c.accountKubeconfig(t)}
	cmd := exec.Command(cmp.Or(l.program, binary), slices.Concat(l.base, paths, l.flags)...)
	cmd.Env = append([]string{}, l.env...) // nil would inherit ours
	return watch(t, dir, cmd)
}

// watch starts a controller's command, with its log in dir.
func watch(t *testing.T, dir string, cmd *exec.Cmd) *controller {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "ccm.log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// A test that times out runs no clean-up, and a stray controller would spoil the next run.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())

	ccm := &controller{cmd: cmd, dir: dir, exited: make(chan struct{}), readLog: func(t testing.TB) string {
		data, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		return string(data)
	}}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(ccm.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails if it has exited, as it should have
		<-ccm.exited
		assert.Empty(t, forbidden.FindAllString(ccm.log(t), 3), "the controller lacks a right")
		if t.Failed() {
			t.Logf("the controller's log:\n%s", ccm.log(t))
		}
	})
	return ccm
}

// stop ends the controller as a kubelet would, and expects a clean exit.
func (c *controller) stop(t *testing.T) {
	t.Helper()
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // if it has exited, the code tells how
	assert.Zero(t, c.awaitExit(t), "the controller's exit code")
}

func (c *controller) awaitExit(t *testing.T) int {
	t.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		require.FailNow(t, "the controller did not exit")
	}
	return c.cmd.ProcessState.ExitCode()
}

// log returns what the controller has logged, less the list of its flags.
func (c *controller) log(t *testing.T) string {
	t.Helper()
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(c.readLog(t))), func(line string) bool {
		return strings.Contains(line, "] FLAG: ")
	}), "")
}

func (c *controller) requireRunning(t *testing.T) {
	t.Helper()
	select {
	case <-c.exited:
		require.FailNow(t, "the controller has exited", "%v", c.cmd.ProcessState)
	default:
	}
}

// awaitLog returns the first match of a regular expression in the log.
func (c *controller) awaitLog(t *testing.T, pattern string) string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	var match string
	await(t, "the controller to log "+pattern, func() bool {
		c.requireRunning(t)
		match = re.FindString(c.log(t))
		return match != ""
	})
	return match
}

// awaitExistenceError returns the error that the lifecycle controller got when
// it asked whether a Node's server exists.
func (c *controller) awaitExistenceError(t *testing.T, node string) string {
	t.Helper()
	return c.awaitError(t, "error checking if node "+node+" exists: ")
}

// awaitInitError returns the error that kept a Node from being initialised.
func (c *controller) awaitInitError(t *testing.T, node string) string {
	t.Helper()
	return c.awaitError(t, "failed to get instance metadata for node "+node+": ")
}

func (c *controller) awaitError(t *testing.T, prefix string) string {
	t.Helper()
	return strings.TrimPrefix(c.awaitLog(t, regexp.QuoteMeta(prefix)+`.*\n`), prefix)
}
