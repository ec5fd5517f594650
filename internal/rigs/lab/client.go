//go:build linux

package lab

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Two addresses of the namespace "outside", which stands for the Internet.
const (
	ClientA = "198.18.0.1"
	ClientB = "198.18.0.2"
)

// RequestTimeout is how long a client waits for an answer. It lets TCP send a lost SYN again.
const RequestTimeout = 2 * time.Second

// Client sends requests from one of the lab's network namespaces. They cannot leave the lab.
type Client struct {
	lab *Lab
	// place is what `lab exec` takes before the command. namespace is the path of that network namespace.
	place     []string
	namespace string
	source    netip.Addr
	trusted   *x509.CertPool
}

// Outside returns a client on the Internet, at ClientA or ClientB.
func (l *Lab) Outside(address string) Client {
	return Client{lab: l, place: []string{"outside"}, namespace: l.namespacePath("outside")}.From(address)
}

// OnServer returns a client on a server.
func (l *Lab) OnServer(t testing.TB, region, server string) Client {
	t.Helper()
	return Client{lab: l, place: []string{region, server}, namespace: l.namespacePath(strings.TrimSpace(l.run(t, "namespace", region, server)))}
}

// namespacePath leads into the lab's root folder, through its first process.
func (l *Lab) namespacePath(name string) string {
	return filepath.Join("/proc", l.rootPID, "root/run/netns", name)
}

// From returns a client that sends from one of its addresses.
func (c Client) From(address string) Client {
	c.source = netip.MustParseAddr(address)
	return c
}

// Trusting returns a client that trusts only these certificates.
func (c Client) Trusting(pem []byte) Client {
	c.trusted = x509.NewCertPool()
	c.trusted.AppendCertsFromPEM(pem)
	return c
}

// Run runs a command in the client's namespace. It must succeed.
func (c Client) Run(t testing.TB, command ...string) {
	t.Helper()
	c.lab.run(t, slices.Concat([]string{"exec"}, c.place, command)...)
}

// inNamespace calls open on a thread that is in the client's namespace. A socket stays in the namespace in which it was opened.
func inNamespace[T any](c Client, open func() (T, error)) (T, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home := mustOpen("/proc/thread-self/ns/net")
	defer home.Close()
	there := mustOpen(c.namespace)
	defer there.Close()
	mustEnter(there)
	defer mustEnter(home)
	return open()
}

// These two panic, so that no request is ever sent from the wrong namespace, or counted as lost without being sent.

func mustOpen(path string) *os.File {
	file, err := os.Open(path)
	if err != nil {
		panic(err)
	}
	return file
}

func mustEnter(namespace *os.File) {
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(fmt.Errorf("entering %s: %w", namespace.Name(), err))
	}
}

// Dial connects to an IP address and a port. It takes no name, since Go would look that up on another thread.
func (c Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	netip.MustParseAddrPort(address)
	var dialer net.Dialer
	if c.source.IsValid() && network == "tcp" {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.source, 0))
	}
	return inNamespace(c, func() (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
}

// Answer is what the program echo says about a request.
type Answer struct {
	Server string
	Port   int
	// Client is the address that the packets came from.
	Client string
	// ForwardedFor and ProxyFor are the client's address in X-Forwarded-For and in a PROXY header.
	ForwardedFor, ProxyFor string
	ProxyVersion           int
	// ForwardedProto and ForwardedPort are the headers of those names.
	ForwardedProto, ForwardedPort string
}

// Get makes several requests at once, each on its own connection. It returns the answers of those that succeed.
func (c Client) Get(url string, count int) (answers []Answer) {
	client := http.Client{Timeout: RequestTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: c.trusted},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, RequestTimeout) // The transport goes on dialing after its request has ended.
			defer cancel()
			return c.Dial(ctx, network, address)
		},
	}}
	var mu sync.Mutex
	var requests sync.WaitGroup
	for range count {
		requests.Go(func() {
			reply, err := client.Get(url)
			if err != nil {
				return
			}
			defer reply.Body.Close()
			var answer Answer
			if json.NewDecoder(reply.Body).Decode(&answer) == nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
		})
	}
	requests.Wait()
	return answers
}

// SendUDP sends one datagram to ADDRESS:PORT, and returns the answer.
func (c Client) SendUDP(t testing.TB, address string) (answer Answer) {
	t.Helper()
	conn, err := c.Dial(t.Context(), "udp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(RequestTimeout)))
	_, err = conn.Write([]byte("hello"))
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(conn).Decode(&answer))
	return answer
}
