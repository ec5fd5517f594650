package loadbalancer_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/config"
)

// The answers of a checker, beside the statuses of HTTP.
const (
	hangs = iota
	neverEnds
)

// checker stands behind west's health-url. Its connections are in memory.
type checker struct {
	answer   atomic.Int32
	mu       sync.Mutex
	requests []*http.Request
}

func (c *checker) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		request, err := http.ReadRequest(bufio.NewReader(server))
		if err != nil {
			return
		}
		c.mu.Lock()
		c.requests = append(c.requests, request)
		c.mu.Unlock()
		switch status := c.answer.Load(); status {
		case hangs:
			_, _ = io.Copy(io.Discard, server)
		case neverEnds:
			for _, err = fmt.Fprint(server, "HTTP/1.1 503 \r\n\r\n"); err == nil; {
				_, err = server.Write(make([]byte, 1024))
			}
		default:
			fmt.Fprintf(server, "HTTP/1.1 %d \r\nLocation: http://other.invalid/\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status)
		}
	}()
	return client, nil
}

func withHealthURL(t *testing.T, test func(*world, *checker)) {
	t.Helper()
	inWorld(t, in("east", "west"), func(w *world) {
		c := &checker{}
		c.answer.Store(http.StatusNoContent)
		w.hooks.Dial = c.dial
		w.cfg.Regions[1].LoadBalancer.HealthURL = "http://check.invalid/west?key=secret"
		w.start()
		w.web("region=east,west")
		test(w, c)
	})
}

func TestHealthURLWithdrawsARegion(t *testing.T) {
	t.Parallel()
	withHealthURL(t, func(w *world, c *checker) {
		c.answer.Store(http.StatusServiceUnavailable)
		w.assertStaysPublished(3 * time.Second)
		pass(4 * time.Second)
		assert.Equal(w.t, "east", w.published())
		assert.Equal(w.t, "False/ExternalCheckFailed", w.condition(ready+".west"))
		assert.NotContains(w.t, fmt.Sprint(w.Service("web"), w.events("web")), "secret")

		c.answer.Store(hangs)
		pass(time.Minute)
		w.start()
		assert.Equal(w.t, "east", w.published(), "only a 2xx ends it, also after a restart")

		c.answer.Store(http.StatusOK)
		pass(recovery)
		assert.Equal(w.t, "east west", w.published())

		c.answer.Store(neverEnds)
		pass(7 * time.Second)
		assert.Equal(w.t, "east", w.published())
		w.reload("west", func(lb *config.LoadBalancer) { lb.HealthURL = "" })
		pass(recovery)
		assert.Equal(w.t, "east west", w.published())
	})
}

func TestOtherAnswersOfHealthURLAreNoEvidence(t *testing.T) {
	t.Parallel()
	withHealthURL(t, func(w *world, c *checker) {
		for _, answer := range []int32{hangs, http.StatusInternalServerError, http.StatusNotFound, http.StatusFound} {
			c.answer.Store(answer)
			w.assertStaysPublished(time.Minute)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		assert.NotEmpty(w.t, c.requests)
		for _, request := range c.requests {
			assert.Equal(w.t, "check.invalid/west?key=secret", request.Host+request.RequestURI)
			assert.NotContains(w.t, strings.ToLower(fmt.Sprint(request.Header)), "auth")
		}
	})
}

func TestAProgramsExternalCheck(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		var isCut, isBroken atomic.Bool
		w.hooks.ExternalCheck = func(_ context.Context, region string) (bool, error) {
			if isBroken.Load() {
				return false, errors.New("no answer")
			}
			return region != "east" || !isCut.Load(), nil
		}
		w.start()
		w.web("region=east,west")
		isBroken.Store(true)
		isCut.Store(true)
		w.assertStaysPublished(time.Minute)
		isBroken.Store(false)
		pass(7 * time.Second)
		assert.Equal(w.t, "west", w.published())
	})
}

func TestABrokenCheckerKeepsNoDeadRegionPublished(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		var failsEast, failsWest atomic.Bool
		w.hooks.ExternalCheck = func(_ context.Context, region string) (bool, error) {
			return !map[string]bool{"east": failsEast.Load(), "west": failsWest.Load()}[region], nil
		}
		w.start()
		w.web("region=east,west")
		for _, fails := range []*atomic.Bool{&failsEast, &failsWest} {
			fails.Store(true)
			pass(time.Minute)
		}
		assert.Equal(w.t, "False/ExternalCheckFailed", w.condition(ready))
		w.killSite("west")
		pass(atOnce)
		assert.Equal(w.t, "east", w.published())
	})
}
