// Command healthcheck answers a controller's health-url. Run it outside all sites:
//
//	healthcheck -listen :8090 east=203.0.113.10:443 west=198.51.100.10:443
//
// GET /REGION tries a TCP connection to each of that region's addresses. The answer is 200 if one is accepted or
// refused, since a refusal also comes from the site, and 503 otherwise. A region may be given several times.
// docs/resilient.md shows the controller's side.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

// probeTimeout leaves time to answer within the 2 seconds that the controller waits.
const probeTimeout = 1200 * time.Millisecond

func main() {
	listen := flag.String("listen", "127.0.0.1:8090", "the address to answer at")
	flag.Parse()
	targets, err := parseTargets(flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *listen, Handler: checker{targets, new(net.Dialer).DialContext}, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// parseTargets returns the addresses of each region.
func parseTargets(args []string) (map[string][]netip.AddrPort, error) {
	if len(args) == 0 {
		return nil, errors.New("give at least one REGION=ADDRESS:PORT")
	}
	targets := map[string][]netip.AddrPort{}
	for _, arg := range args {
		region, text, _ := strings.Cut(arg, "=")
		address, err := netip.ParseAddrPort(text)
		if err != nil || region == "" {
			return nil, fmt.Errorf("%q is not REGION=ADDRESS:PORT, such as east=203.0.113.10:443", arg)
		}
		targets[region] = append(targets[region], address)
	}
	return targets, nil
}

type checker struct {
	targets map[string][]netip.AddrPort
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func (c checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	addresses, isKnown := c.targets[strings.TrimPrefix(r.URL.Path, "/")]
	switch {
	case !isKnown:
		http.Error(w, "no such region", http.StatusNotFound)
	case !c.reachesAny(r.Context(), addresses):
		http.Error(w, "the region does not answer", http.StatusServiceUnavailable)
	}
}

func (c checker) reachesAny(ctx context.Context, addresses []netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answers := make(chan bool, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := c.dial(ctx, "tcp", address.String())
			if err == nil {
				_ = conn.Close() // Nothing was sent.
			}
			answers <- err == nil || errors.Is(err, syscall.ECONNREFUSED)
		}()
	}
	for range addresses {
		if <-answers {
			return true
		}
	}
	return false
}
