package openstacktest_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

type fault = openstacktest.Fault

func TestFaultEffects(t *testing.T) {
	for name, opts := range map[string]openstacktest.Options{"loopback": {}, "in memory": {InMemory: true}, "TLS": {InMemory: true, TLS: true}} {
		t.Run(name, func(t *testing.T) {
			cloud := openstacktest.NewWithOptions(t, opts)
			// Revoking a token is a write whose effect can be seen.
			revoke := func(f fault) (a answer, applied bool, err error) {
				c := connect(t, cloud, "RegionOne")
				undo := c.region.Fail(f)
				a, err = c.do(t.Context(), http.MethodDelete, c.region.URL(identity)+"/auth/tokens", "", "X-Subject-Token", c.token)
				undo()
				return a, c.status(compute, "/servers") == 401, err
			}

			_, applied, err := revoke(fault{Down: true})
			assert.Error(t, err)
			assert.False(t, applied)

			_, applied, err = revoke(fault{LoseReply: true})
			assert.Error(t, err)
			assert.True(t, applied)

			a, applied, err := revoke(fault{Status: 429, RetryAfter: 1500 * time.Millisecond})
			require.NoError(t, err)
			assert.Equal(t, 429, a.status)
			assert.Equal(t, "2", a.header.Get("Retry-After"))
			assert.False(t, applied)

			a, applied, err = revoke(fault{ProxyNotFound: true})
			require.NoError(t, err)
			assert.Equal(t, 404, a.status)
			assert.Equal(t, "text/html", a.header.Get("Content-Type"))
			assert.False(t, applied)

			c := connect(t, cloud, "RegionOne")
			c.region.Fail(fault{CutBody: true})
			a, err = c.get(compute, "/servers")
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
			assert.Equal(t, `{"serve`, a.body)
		})
	}
}

func TestFaultSelectors(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	c.region.Fail(fault{Service: compute, Method: "GET", Path: "/servers", Skip: 1, Times: 2, Status: 503})
	c.region.Fail(fault{Method: "POST", Status: 500})
	c.region.Fail(fault{Service: network, Path: "/servers", Status: 500})
	cloud.ResetRequests()
	for range 4 {
		c.status(compute, "/servers/detail")
		c.status(compute, "/limits")
	}
	var statuses []int
	for _, r := range cloud.Requests() {
		statuses = append(statuses, r.Status)
	}
	assert.Equal(t, []int{200, 200, 503, 200, 503, 200, 200, 200}, statuses)
}

func TestFaultReach(t *testing.T) {
	cloud, east := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}, {Name: "edge", Installation: "edge"}}})
	west, edge := connect(t, cloud, "west"), connect(t, cloud, "edge")
	statuses := func(c *client) []int {
		return []int{c.status(identity, ""), c.status(compute, ""), c.status(network, "")}
	}

	east.region.Fail(fault{Down: true})
	edge.region.Fail(fault{Down: true})
	assert.Equal(t, []int{200, 0, 0}, statuses(east))
	assert.Equal(t, []int{200, 200, 200}, statuses(west))
	assert.Equal(t, []int{0, 0, 0}, statuses(edge))

	undo := east.region.Fail(fault{Service: identity, Down: true})
	assert.Equal(t, []int{0, 200, 200}, statuses(west))
	east.region.Recover()
	undo()
	assert.Equal(t, []int{200, 200, 200}, statuses(east))
	assert.Equal(t, []int{0, 0, 0}, statuses(edge))
}

func TestTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, c := inMemory(t, openstacktest.Options{Latency: time.Second})
		timed := func() (int, time.Duration) {
			start := time.Now()
			return c.status(compute, "/servers"), time.Since(start)
		}
		c.region.Fail(fault{Delay: time.Minute, Status: 504, Times: 1})
		status, took := timed()
		assert.Equal(t, 504, status)
		assert.Equal(t, time.Minute+time.Second, took)

		time.AfterFunc(10*time.Minute, c.region.Fail(fault{Frozen: true}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cloud.ResetRequests()
		_, err := c.do(ctx, http.MethodDelete, c.region.URL(identity)+"/auth/tokens", "", "X-Subject-Token", c.token)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		status, took = timed()
		assert.Equal(t, 200, status, "a request whose client left is not acted on")
		assert.Equal(t, 9*time.Minute, took)
		assert.Zero(t, cloud.Requests()[0].Status)
	})
}

func TestBadFaults(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	for _, f := range []fault{
		{}, {Down: true, Frozen: true}, {Status: 42}, {Down: true, RetryAfter: 1}, {Down: true, Times: -1},
		{Down: true, Path: "servers"}, {Down: true, Service: "volume"},
	} {
		assert.Panics(t, func() { c.region.Fail(f) }, "%+v", f)
	}
	assert.Equal(t, 200, c.status(compute, "/servers"))
}
