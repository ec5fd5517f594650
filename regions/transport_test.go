package regions_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/transport"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// untilReadWorks reads ten times a second, and returns how long that failed.
func (w *world) untilReadWorks() time.Duration {
	start := time.Now()
	for w.read() != nil {
		require.Less(w, time.Since(start), time.Hour)
		time.Sleep(100 * time.Millisecond)
	}
	return time.Since(start)
}

func TestTimeouts(t *testing.T) {
	for name, c := range map[string]struct {
		method, last, key string
		set, want         time.Duration
	}{
		"read":       {http.MethodGet, noSuchID, "read-timeout", 0, readTimeout},
		"list":       {http.MethodGet, "detail", "request-timeout", 0, time.Minute},
		"write":      {http.MethodPost, noSuchID, "request-timeout", 0, time.Minute},
		"set, read":  {http.MethodGet, noSuchID, "read-timeout", time.Second, time.Second},
		"set, write": {http.MethodPost, noSuchID, "request-timeout", time.Second, 300 * time.Second},
	} {
		runInWorld(t, name, func(w *world) {
			w.cfg.Regions[0].ReadTimeout, w.cfg.Regions[0].RequestTimeout = c.set, 300*c.set
			nova := w.nova()
			w.east.Fail(ost.Fault{Service: ost.Compute, Frozen: true})
			took, err := timed(func() error { return w.call(nova, c.method, "servers", c.last) })
			require.ErrorIs(w, err, context.DeadlineExceeded)
			require.ErrorContains(w, err, c.key)
			assert.Equal(w, c.want, took)
			assert.Equal(w, 1, w.count(ost.KindAPI))
		})
	}
}

func TestTimeSpentEarlierIsTakenFromALookup(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Compute, Frozen: true})
		ctx := transport.AsRead(w.Context(), time.Now())
		time.Sleep(3 * time.Second)
		took, err := timed(func() error {
			_, _, err := w.pool().FindServerByName(ctx, "nowhere")
			return err
		})
		requireUnknown(w, err)
		assert.Equal(w, readTimeout-3*time.Second, took)
	})
}

func TestTimeSpentElsewhereDoesNotOpenTheBreaker(t *testing.T) {
	inWorld(t, func(w *world) {
		w.nova()
		ctx := transport.AsRead(w.Context(), time.Now())
		time.Sleep(readTimeout)
		require.ErrorIs(w, w.find(ctx, "east", w.inEast.ID), context.DeadlineExceeded)
		require.NoError(w, w.read())
	}, slow)
}

func TestWaitsEndWithTheirContext(t *testing.T) {
	for name, hold := range map[string]func(*world){
		"rate limit": func(w *world) { w.cfg.Regions[0].RateLimit = config.RateLimit{QPS: 0.25}; require.NoError(w, w.read()) },
		"Retry-After": func(w *world) {
			w.east.Fail(ost.Fault{Service: ost.Compute, Status: 429, RetryAfter: 4 * time.Second})
		},
	} {
		runInWorld(t, name, func(w *world) {
			hold(w)
			ctx, cancel := context.WithCancel(w.Context())
			time.AfterFunc(time.Second, cancel)
			took, err := timed(func() error { return w.find(ctx, "east", w.inEast.ID) })
			require.ErrorIs(w, err, context.Canceled)
			assert.Equal(w, time.Second, took)
		})
	}
}

func TestImpatientCallersDoNotOpenTheBreaker(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Compute, Delay: 2 * time.Second})
		for range 5 {
			ctx, cancel := context.WithTimeout(w.Context(), time.Second)
			require.ErrorIs(w, w.find(ctx, "east", w.inEast.ID), context.DeadlineExceeded)
			cancel()
		}
		require.NoError(w, w.read())
	})
}

func TestOnlySafeRequestsAreRepeated(t *testing.T) {
	for method, want := range map[string]int{"GET": 3, "POST": 1, "PUT": 1, "PATCH": 1, "DELETE": 1} {
		for name, fault := range map[string]ost.Fault{"503": {Status: 503}, "429": {Status: 429}, "down": {Down: true}} {
			runInWorld(t, method+" "+name, func(w *world) {
				nova := w.nova()
				fault.Service = ost.Compute
				w.east.Fail(fault)
				require.Error(w, w.call(nova, method, "servers", noSuchID))
				assert.Equal(w, want, w.count(ost.KindAPI))
			})
		}
	}
}

func TestObserveSeesEveryAttempt(t *testing.T) {
	inWorld(t, func(w *world) {
		var seen []regions.Request
		w.opts.UserAgent = []string{"host/1"}
		w.opts.Observe = func(_ context.Context, r regions.Request) { r.Path = ""; seen = append(seen, r) }
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 503, Delay: time.Second, Times: 1})
		require.NoError(w, w.read())
		assert.Equal(w, []regions.Request{
			{Region: "east", Service: "identity", Method: "POST", Status: 201},
			{Region: "east", Service: "compute", Method: "GET", Status: 503, Duration: time.Second, Down: true},
			{Region: "east", Service: "compute", Method: "GET", Status: 200, Retry: true},
		}, seen)
		for _, r := range w.cloud.Requests() {
			assert.Regexp(w, `^host/1 regionstack/(devel|v\S+) gophercloud/`, r.UserAgent)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	runInWorld(t, "seconds", func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 429, RetryAfter: 2 * time.Second, Times: 1})
		took, err := timed(w.read)
		require.NoError(w, err)
		assert.Equal(w, 2*time.Second, took)
	})
	for _, value := range []string{"86400", "99999999999999999999", "Sun, 02 Jan 2000 00:00:00 GMT"} {
		runInWorld(t, value, func(w *world) {
			sent := 0
			w.intercept(ost.Compute, func(*http.Request) *http.Response {
				sent++
				if sent > 1 {
					return nil
				}
				resp := reply(429, "{}")
				resp.Header.Set("Retry-After", value)
				return resp
			})
			took, err := timed(w.read)
			requireUnknown(w, err)
			assert.Zero(w, took)
			require.ErrorContains(w, w.read(), "Retry-After")
			assert.Equal(w, 5*time.Minute, w.untilReadWorks())
			assert.Equal(w, 2, sent)
		})
	}
}

func TestRateLimit(t *testing.T) {
	runInWorld(t, "spaces requests", func(w *world) {
		w.cfg.Regions[0].RateLimit = config.RateLimit{QPS: 5, Burst: 2}
		w.nova()
		start := time.Now()
		require.Empty(w, together(12, w.read))
		assert.Equal(w, 2*time.Second, time.Since(start))
	})
	runInWorld(t, "a queue is no outage", func(w *world) {
		w.cfg.Regions[0].RateLimit = config.RateLimit{QPS: 10}
		w.nova()
		failures := together(200, w.read)
		require.NotEmpty(w, failures)
		for _, err := range failures {
			require.ErrorContains(w, err, "rate-limit-qps")
		}
		require.NoError(w, w.read())
	}, slow)
}

func TestBreakerFailsFastAndRejoins(t *testing.T) {
	for name, fault := range map[string]ost.Fault{"down": {Down: true}, "frozen": {Frozen: true}, "503": {Status: 503}, "proxy 404": {ProxyNotFound: true}} {
		runInWorld(t, name, func(w *world) {
			nova := w.nova()
			fault.Service = ost.Compute
			undo := w.east.Fail(fault)
			requireUnknown(w, w.read())
			for range 600 {
				took, err := timed(w.read)
				requireUnknown(w, err)
				require.Zero(w, took)
				time.Sleep(time.Second)
			}
			assert.Less(w, w.count(ost.KindAPI), 30)
			require.ErrorContains(w, w.call(nova, http.MethodPost, "servers"), "paused")

			require.NoError(w, w.find(w.Context(), "west", w.inWest.ID))
			neutron, err := w.pool().Default().Network(w.Context())
			require.NoError(w, err)
			require.NoError(w, w.call(neutron, http.MethodGet, "ports"))

			undo()
			assert.LessOrEqual(w, w.untilReadWorks(), 30*time.Second)
		})
	}
}

func TestARefusedWriteIsNotSentAsAProbe(t *testing.T) {
	inWorld(t, func(w *world) {
		nova := w.nova()
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 503, Times: 3})
		requireUnknown(w, w.read())
		time.Sleep(time.Second)
		require.ErrorContains(w, w.call(nova, http.MethodPost, "servers"), "paused")
		assert.Equal(w, 3, w.count(ost.KindAPI))
		assert.Equal(w, 1, w.count(ost.KindDiscovery))
		require.NoError(w, w.read())
	})
}

func TestAnOldOutageIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 503, Times: 3})
		requireUnknown(w, w.read())
		time.Sleep(2 * time.Minute)
		require.NoError(w, w.read())
	})
}

func TestGophercloudNeverSeesAProxys404(t *testing.T) {
	inWorld(t, func(w *world) {
		nova := w.nova()
		w.east.Fail(ost.Fault{Service: ost.Compute, ProxyNotFound: true})
		err := w.call(nova, http.MethodDelete, "servers", w.inEast.ID)
		require.ErrorContains(w, err, "proxy")
		assert.False(w, gophercloud.ResponseCodeIs(err, http.StatusNotFound))
	})
}

func TestAProxys404IsHiddenFromACallerWhoHasJustLeft(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		w.intercept(ost.Compute, func(*http.Request) *http.Response {
			cancel()
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}
		})
		nova := w.nova()
		_, err := nova.Delete(ctx, nova.ServiceURL("servers", w.inEast.ID), nil) //nolint:bodyclose // gophercloud closes it
		require.Error(w, err)
		assert.False(w, gophercloud.ResponseCodeIs(err, http.StatusNotFound))
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) { e.read += len(p); return len(p), nil }

func TestABodyWithoutEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		var body endless
		w.intercept(ost.Compute, func(*http.Request) *http.Response {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&body)}
		})
		require.ErrorContains(w, w.read(), "larger than 32 MiB")
		synctest.Wait()
		assert.Less(w, body.read, 33<<20)
	})
}

func TestCredentialsFollowNoRedirectToAnotherHost(t *testing.T) {
	for _, service := range []ost.Service{ost.Compute, ost.Identity} {
		runInWorld(t, string(service), func(w *world) {
			w.intercept(service, func(r *http.Request) *http.Response {
				resp := reply(http.StatusTemporaryRedirect, "")
				resp.Header.Set("Location", "http://"+elsewhere+r.URL.Path)
				return resp
			})
			err := w.read()
			requireUnknown(w, err)
			require.ErrorContains(w, err, "refusing to send credentials")
		})
	}
}
