//go:build e2e && linux

package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// dnsZone is the one in which CoreDNS publishes the Services' addresses.
const dnsZone = "example.org"

// startCoreDNS serves dnsZone on loopback until the end of the test. It returns a resolver that asks only there, and keeps no cache.
func (c *cluster) startCoreDNS(t *testing.T) *net.Resolver {
	t.Helper()
	port := int(freeEndpoint(t))
	corefile := filepath.Join(t.TempDir(), "Corefile")
	require.NoError(t, os.WriteFile(corefile, fmt.Appendf(nil, `.:%d {
	bind 127.0.0.1
	kubernetes cluster.local {
		kubeconfig %s
		noendpoints
	}
	k8s_external %s
}
`, port, c.Kubeconfig(), dnsZone), 0o600))

	var log bytes.Buffer
	cmd := exec.Command(c.CoreDNS(t), "-conf", corefile)
	cmd.Stdout = &log
	cmd.Stderr = &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It fails if CoreDNS has exited, and then the test has failed too.
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the log of CoreDNS:\n%s", &log)
		}
	})
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", port))
	}}
}

// resolve returns the Service's addresses in DNS, sorted. A lookup that fails gives none.
func (s *service) resolve(ctx context.Context, dns *net.Resolver) []string {
	addresses, _ := dns.LookupHost(ctx, s.name+".default."+dnsZone+".")
	slices.Sort(addresses)
	return addresses
}
