package openstacktest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/keystone"
)

// Fault selects requests and says what goes wrong with them. An empty selector
// matches every request. Set one effect; Delay can also go with any other.
//
//	Fault{Down: true}
//	Fault{Service: Compute, Status: 429, RetryAfter: time.Second, Times: 2}
type Fault struct {
	// Service selects one service. Empty means all of the region's, and its
	// Keystone and IdentityProvider unless another region shares those.
	Service Service
	// Method selects an HTTP method.
	Method string
	// Path selects the requests whose Request.Path starts with it.
	Path string
	// Skip spares the first so many of the selected requests.
	Skip int
	// Times ends the Fault after it has hit so many. Zero means never.
	Times int

	// Down closes the connection without acting or answering.
	Down bool
	// Frozen holds the request until the Fault is undone, and then serves it,
	// unless the client has left.
	Frozen bool
	// Delay holds the request for this long.
	Delay time.Duration
	// Status answers with this HTTP status, without acting.
	Status int
	// RetryAfter adds that header to Status, rounded up to seconds.
	RetryAfter time.Duration
	// ProxyNotFound answers as a proxy that has lost its back end: 404, in HTML.
	ProxyNotFound bool
	// LoseReply acts on the request, and closes the connection without answering.
	LoseReply bool
	// CutBody acts on the request, and closes the connection halfway through
	// the body of the reply.
	CutBody bool
}

type activeFault struct {
	Fault
	region *Region
	seen   int
	undone chan struct{}
}

// Fail injects a fault until undo or Recover is called. When several faults hit
// one request, each holds it in turn, and the oldest with another effect has its way.
func (r *Region) Fail(f Fault) (undo func()) {
	defer r.lock()()
	if f.Service != "" {
		r.mustFindEndpoint(f.Service)
	}
	if problem := f.problem(); problem != "" {
		panic(fmt.Sprintf("openstacktest: a Fault %s: %+v", problem, f))
	}
	active := &activeFault{Fault: f, region: r, undone: make(chan struct{})}
	r.cloud.faults = append(r.cloud.faults, active)
	return func() { r.endFaults(func(f *activeFault) bool { return f == active }) }
}

// Recover undoes every Fault that was given to this region's Fail.
func (r *Region) Recover() { r.endFaults(func(f *activeFault) bool { return f.region == r }) }

func (r *Region) endFaults(selected func(*activeFault) bool) {
	defer r.lock()()
	r.cloud.faults = slices.DeleteFunc(r.cloud.faults, func(f *activeFault) bool {
		if !selected(f) {
			return false
		}
		close(f.undone)
		return true
	})
}

func (f Fault) problem() string {
	effects := 0
	for _, set := range []bool{f.Down, f.Frozen, f.Status != 0, f.ProxyNotFound, f.LoseReply, f.CutBody} {
		if set {
			effects++
		}
	}
	switch {
	case f.Skip < 0 || f.Times < 0 || f.Delay < 0 || f.RetryAfter < 0:
		return "takes no negative number"
	case effects > 1 || effects == 0 && f.Delay == 0:
		return "needs exactly one effect"
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return "needs a Status from 200 to 599"
	case f.RetryAfter != 0 && f.Status == 0:
		return "needs a Status for its RetryAfter"
	case f.Path != "" && f.Path[0] != '/':
		return "needs a Path that starts with a slash"
	}
	return ""
}

// hits counts a request that f selects, and says whether f applies to it.
func (f *activeFault) hits(e *endpoint, r *Request) bool {
	selected := r.Region == f.region.opts.Name
	if f.Service != "" {
		selected = e == f.region.mustFindEndpoint(f.Service)
	}
	if !selected || f.Method != "" && !strings.EqualFold(f.Method, r.Method) || !strings.HasPrefix(r.Path, f.Path) {
		return false
	}
	f.seen++
	return f.seen > f.Skip && (f.Times == 0 || f.seen-f.Skip <= f.Times)
}

// waitOutFaults waits out the latency and the faults, and returns the effect that is left.
func waitOutFaults(ctx context.Context, latency time.Duration, faults []*activeFault) Fault {
	sleep(ctx, latency, nil)
	var effect *Fault
	for _, f := range faults {
		sleep(ctx, f.Delay, f.undone)
		if f.Frozen {
			select {
			case <-f.undone:
			case <-ctx.Done():
			}
		}
		if effect == nil && (f.Down || f.Status != 0 || f.ProxyNotFound || f.LoseReply || f.CutBody) {
			effect = &f.Fault
		}
	}
	switch {
	case ctx.Err() != nil:
		return Fault{Down: true}
	case effect == nil:
		return Fault{}
	}
	return *effect
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	if d == 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}

// statusReply is in no service's own error shape, so that an injected 404 does
// not say that a resource is gone.
func (f Fault) statusReply(header http.Header) api.Reply {
	if f.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int((f.RetryAfter+time.Second-1)/time.Second)))
	}
	return keystone.Error(f.Status, "openstacktest injected this fault")
}

const proxyPage api.HTML = "<html><head><title>404 Not Found</title></head><body><h1>404 Not Found</h1></body></html>\n"
