//go:build linux

package lab

import (
	"context"
	"net"
	"testing"
)

// HealthCheckURL is where Nodes reach the program of StartHealthCheck.
const HealthCheckURL = "http://100.64.0.1:8090"

// StartHealthCheck runs examples/healthcheck on the Internet until the end of the test. Each target is REGION=ADDRESS:PORT.
func (l *Lab) StartHealthCheck(t testing.TB, targets ...string) {
	t.Helper()
	t.Cleanup(func() { l.run(t, "healthcheck") })
	l.run(t, append([]string{"healthcheck"}, targets...)...)
}

// StartResolver runs unbound on the Internet until the end of the test. It asks these servers for the zone, and refuses other zones.
func (l *Lab) StartResolver(t testing.TB, zone string, servers ...string) *net.Resolver {
	t.Helper()
	t.Cleanup(func() { l.run(t, "resolver") })
	l.run(t, append([]string{"resolver", zone}, servers...)...)
	client := l.Outside(ClientA)
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return client.Dial(ctx, network, ClientB+":53")
	}}
}

// ControlPlane returns a client beside the API server. It can only dial.
func (l *Lab) ControlPlane() Client { return Client{lab: l, namespace: l.namespacePath("control")} }
