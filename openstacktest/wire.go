package openstacktest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"sync"

	"github.com/regionstack/regionstack/config"
)

const memoryDomain = "openstack.invalid"

var errClosed = errors.New("the cloud is closed")

// wire carries HTTP between clients and endpoints, each of which has its own address.
type wire struct {
	inMemory       bool
	serverTLS      *tls.Config // nil for plain HTTP
	clientSettings config.TLS
	transport      *http.Transport

	mu      sync.Mutex
	sites   map[string]site // by address
	certDir string          // empty until a file is needed

	closed  context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

type site struct {
	listener net.Listener
	server   *http.Server
}

func newWire(opts Options) (*wire, error) {
	w := &wire{inMemory: opts.InMemory, sites: map[string]site{}}
	w.transport = &http.Transport{DialContext: w.dial, MaxIdleConnsPerHost: 64}
	w.closed, w.stop = context.WithCancel(context.Background())
	if opts.TLS || opts.ClientCertificate {
		if err := w.setUpTLS(opts.ClientCertificate); err != nil {
			w.close()
			return nil, fmt.Errorf("make certificates: %w", err)
		}
	}
	return w, nil
}

// listen gives e its address, and serves it there.
func (w *wire) listen(e *endpoint) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed.Err() != nil {
		return errClosed
	}
	scheme, port := "http", "80"
	if w.serverTLS != nil {
		scheme, port = "https", "443"
	}
	var l net.Listener
	if w.inMemory {
		host := fmt.Sprintf("%s-%d.%s", e.service, len(w.sites), memoryDomain)
		l = newMemoryListener(net.JoinHostPort(host, port))
		e.origin = scheme + "://" + host
	} else {
		var err error
		if l, err = new(net.ListenConfig).Listen(w.closed, "tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		e.origin = scheme + "://" + l.Addr().String()
	}
	server := &http.Server{ //nolint:gosec // A timeout would fire whenever a fake clock jumps.
		Handler:     e,
		ErrorLog:    log.New(io.Discard, "", 0), // Tests fail handshakes on purpose.
		BaseContext: func(net.Listener) context.Context { return w.closed },
		ConnState:   w.track,
	}
	w.sites[l.Addr().String()] = site{l, server}
	if w.serverTLS != nil {
		l = tls.NewListener(l, w.serverTLS)
	}
	w.running.Go(func() { _ = server.Serve(l) })
	return nil
}

func (w *wire) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		w.running.Add(1)
	case http.StateClosed:
		w.running.Done()
	default:
	}
}

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.mu.Lock()
	s, ok := w.sites[address]
	w.mu.Unlock()
	if !ok || w.closed.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("openstacktest: this cloud does not listen on %s", address)}
	}
	l, ok := s.listener.(*memoryListener)
	if !ok {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client, server := net.Pipe()
	select {
	case l.conns <- server:
	case <-l.closed.Done():
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if w.serverTLS != nil {
		return w.buffered(client), nil
	}
	return client, nil
}

// buffered puts a relay before conn. A pipe has no buffer, and in TLS both
// sides write at once when one sends an alert.
func (w *wire) buffered(conn net.Conn) net.Conn {
	near, far := net.Pipe()
	hangUp := func() { _, _ = far.Close(), conn.Close() }
	forget := context.AfterFunc(w.closed, hangUp)
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		forget()
		hangUp()
	}
	go relay(conn, far)
	go relay(far, conn)
	return near
}

func (w *wire) close() {
	w.stop()
	w.mu.Lock()
	sites := maps.Clone(w.sites)
	w.mu.Unlock()
	for _, s := range sites {
		_, _ = s.server.Close(), s.listener.Close()
	}
	w.running.Wait()
	w.transport.CloseIdleConnections()
	w.removeCertificates()
}

func (w *wire) removeCertificates() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.certDir != "" {
		_ = os.RemoveAll(w.certDir)
	}
}

type memoryListener struct {
	address memoryAddress
	conns   chan net.Conn
	closed  context.Context
	stop    context.CancelFunc
}

func newMemoryListener(address string) *memoryListener {
	l := &memoryListener{address: memoryAddress(address), conns: make(chan net.Conn)}
	l.closed, l.stop = context.WithCancel(context.Background())
	return l
}

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error   { l.stop(); return nil }
func (l *memoryListener) Addr() net.Addr { return l.address }

type memoryAddress string

func (memoryAddress) Network() string  { return "memory" }
func (a memoryAddress) String() string { return string(a) }
