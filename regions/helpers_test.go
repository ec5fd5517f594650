package regions_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	readTimeout = 10 * time.Second
	noSuchID    = "00000000-0000-4000-8000-000000000000"
)

// world is a cloud in memory with a server in each of its regions, east and west.
type world struct {
	*testing.T
	cloud          *ost.Cloud
	east, west     *ost.Region
	inEast, inWest ost.Server
	// cfg and opts may be changed until the pool is first used.
	cfg  *config.Config
	opts regions.Options
	pool func() *regions.Pool
}

// inWorld runs test under a fake clock.
func inWorld(t *testing.T, test func(*world), edits ...func(*ost.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// The bubble fails if a login or a probe outlives its timeout.
		t.Cleanup(func() { time.Sleep(readTimeout) })
		opts := ost.Options{InMemory: true, Regions: []ost.RegionOptions{{Name: "east"}, {Name: "west"}}}
		for _, edit := range edits {
			edit(&opts)
		}
		cloud := ost.NewWithOptions(t, opts)
		w := &world{T: t, cloud: cloud, east: cloud.Region("east"), west: cloud.Region("west"), cfg: cloud.Config()}
		w.inEast, w.inWest = w.east.AddServer("in-east"), w.west.AddServer("in-west")
		w.opts.Transport = cloud.Transport()
		w.pool = sync.OnceValue(func() *regions.Pool {
			pool, err := regions.New(w.cfg, w.opts)
			require.NoError(t, err)
			return pool
		})
		test(w)
	})
}

func runInWorld(t *testing.T, name string, test func(*world), edits ...func(*ost.Options)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { inWorld(t, test, edits...) })
}

func twoInstallations(o *ost.Options) {
	o.Regions[0].KeystoneRegion, o.Regions[1].KeystoneRegion = "RegionOne", "RegionOne"
	o.Regions[1].Installation = "edge"
}

func slow(o *ost.Options) { o.Latency = 200 * time.Millisecond }

func (w *world) find(ctx context.Context, region, server string) error {
	id, err := providerid.New(region, server)
	require.NoError(w, err)
	_, _, err = w.pool().FindServer(ctx, id)
	return err
}

// read looks up east's server in east.
func (w *world) read() error { return w.find(w.Context(), "east", w.inEast.ID) }

// nova logs in to east, and empties the request log.
func (w *world) nova() *gophercloud.ServiceClient {
	nova, err := w.pool().Default().Compute(w.Context())
	require.NoError(w, err)
	w.cloud.ResetRequests()
	return nova
}

func (w *world) call(c *gophercloud.ServiceClient, method string, path ...string) error {
	opts := &gophercloud.RequestOpts{}
	if method == http.MethodPost {
		opts.JSONBody = map[string]string{"name": "new"}
	}
	_, err := c.Request(w.Context(), method, c.ServiceURL(path...), opts) //nolint:bodyclose // gophercloud closes it
	return err
}

func (w *world) count(kind ost.RequestKind) (n int) {
	synctest.Wait()
	for _, r := range w.cloud.Requests() {
		if r.Kind == kind {
			n++
		}
	}
	return n
}

type tripper func(*http.Request) (*http.Response, error)

func (f tripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// intercept answers for a service of east, or leaves that to the cloud by
// returning nil. A request that goes elsewhere fails the test.
func (w *world) intercept(service ost.Service, answer func(*http.Request) *http.Response) {
	w.opts.Transport = tripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == elsewhere {
			w.Errorf("a request went to %s", r.URL)
			return nil, io.EOF
		}
		if strings.HasPrefix(w.east.URL(service), r.URL.Scheme+"://"+r.URL.Host) {
			if resp := answer(r); resp != nil {
				resp.Request = r
				return resp, nil
			}
		}
		return w.cloud.Transport().RoundTrip(r)
	})
}

const elsewhere = "elsewhere.invalid"

func reply(status int, body string) *http.Response {
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(body)),
	}
}

func timed(fn func() error) (time.Duration, error) {
	start := time.Now()
	err := fn()
	return time.Since(start), err
}

// together calls fn n times at once, and returns the errors.
func together(n int, fn func() error) (failures []error) {
	results := make(chan error)
	for range n {
		go func() { results <- fn() }()
	}
	for range n {
		if err := <-results; err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}

func requireUnknown(t require.TestingT, err error) {
	require.Error(t, err)
	require.NotErrorIs(t, err, regions.ErrNotFound)
}
