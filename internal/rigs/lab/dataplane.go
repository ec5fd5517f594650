package lab

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Two addresses of the namespace "outside", which stands for the Internet.
const (
	ClientA = "198.18.0.1"
	ClientB = "198.18.0.2"
)

// requestTimeout is in seconds. It lets TCP send a lost SYN again.
const requestTimeout = "3"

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

// KubeProxy runs the real kube-proxy on a server until the end of the test. Its Node has the server's name.
func (l *Lab) KubeProxy(t testing.TB, region, server string) {
	t.Helper()
	t.Cleanup(func() { l.run(t, "kube-proxy", region, server) })
	l.run(t, "kube-proxy", region, server, server)
}

// Client sends requests from one of the lab's network namespaces. They cannot leave the lab.
type Client struct {
	lab *Lab
	// place is what `lab exec` takes before the command.
	place []string
	// curlFlags are for each HTTP request.
	curlFlags []string
}

// Outside returns a client on the Internet, at ClientA or ClientB.
func (l *Lab) Outside(address string) Client {
	return Client{lab: l, place: []string{"outside"}}.From(address)
}

// OnServer returns a client on a server.
func (l *Lab) OnServer(region, server string) Client {
	return Client{lab: l, place: []string{region, server}}
}

// From returns a client that sends HTTP from one of its addresses.
func (c Client) From(address string) Client { return c.with("--interface", address) }

// Trusting returns a client that trusts only the certificates in a file.
func (c Client) Trusting(path string) Client { return c.with("--cacert", path) }

func (c Client) with(flags ...string) Client {
	c.curlFlags = slices.Concat(c.curlFlags, flags)
	return c
}

// Run runs a command in the client's namespace. It must succeed.
func (c Client) Run(t testing.TB, command ...string) {
	t.Helper()
	c.lab.run(t, slices.Concat([]string{"exec"}, c.place, command)...)
}

// Answer is what Serve says about a request.
type Answer struct {
	Server string
	Port   int
	// Client is the address that the packets came from.
	Client string
	// ForwardedFor and ProxyFor are the client's address in X-Forwarded-For and in a PROXY header.
	ForwardedFor, ProxyFor string
	// ForwardedProto and ForwardedPort are the headers of those names.
	ForwardedProto, ForwardedPort string
}

// Get makes several requests at once, each on its own connection. It returns the answers of those that succeed.
func (c Client) Get(t testing.TB, url string, count int) []Answer {
	t.Helper()
	curl := []string{"curl", "--silent", "--parallel", "--parallel-immediate", "--parallel-max", "4"}
	for range count {
		curl = append(curl, "--fail", "--globoff", "--max-time", requestTimeout, "--header", "Connection: close", "--local-port", nextClientPort())
		curl = append(slices.Concat(curl, c.curlFlags), url, "--next")
	}
	return c.ask(t, "", curl[:len(curl)-1])
}

var requestsSent atomic.Int32

// nextClientPort gives each request a port of its own, below those of Kubernetes and the kernel.
// Open vSwitch 3.1.0 can abort when a translated connection uses the ports of an earlier one.
func nextClientPort() string { return strconv.Itoa(10_000 + int(requestsSent.Add(1))%20_000) }

// SendUDP sends one datagram to HOST:PORT. It returns the answer, if there is one.
func (c Client) SendUDP(t testing.TB, hostPort string) []Answer {
	t.Helper()
	return c.ask(t, "hello\n", []string{"socat", "-t", "1", "-", "UDP:" + hostPort})
}

func (c Client) ask(t testing.TB, input string, command []string) (answers []Answer) {
	t.Helper()
	cmd := c.lab.command(t, slices.Concat([]string{"exec"}, c.place, command)...)
	var complaints bytes.Buffer
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &complaints
	out, _ := cmd.Output() // A request that fails makes the command fail.
	require.NotContains(t, complaints.String(), "lab:", "the request was never sent")
	for line := range bytes.Lines(out) {
		var answer Answer
		require.NoError(t, json.Unmarshal(line, &answer), "%s", line)
		answers = append(answers, answer)
	}
	return answers
}
