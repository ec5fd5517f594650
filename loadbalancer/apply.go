package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/multierr"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/lbaasclient"
	"github.com/regionstack/regionstack/internal/neutronclient"
	"github.com/regionstack/regionstack/internal/rest"
)

var (
	// errPending has one text, so that Kubernetes counts its events as one.
	errPending     = errors.New("waiting for OpenStack to finish a change of the load balancer")
	errNeedsEnsure = errors.New("the Service needs more than a change of members, and is queued for that")
)

// pauses add up to the longest wait between two changes.
var pauses = []time.Duration{250 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, 500 * time.Millisecond, 500 * time.Millisecond}

// turn is how long one call may go on with changes, before it lets other Services have the worker.
const turn = 10 * time.Second

// clients is what steps act through.
type clients struct {
	backend *lbaasclient.Backend
	network neutronclient.Client
}

// apply takes steps on a balancer that is at rest, and returns those that it did not take.
func (s *site) apply(ctx context.Context, b *lbaas.Balancer, steps []step) (left []step, err error) {
	switch {
	case len(steps) == 0:
		return nil, nil
	case s.mode == planning:
		for _, st := range steps {
			s.planned = append(s.planned, st.Step)
		}
		return steps, nil
	case s.mode == updating && slices.ContainsFunc(steps, func(st step) bool { return !st.upkeep }):
		return steps, errNeedsEnsure
	}
	if err := s.stake(ctx, slices.ContainsFunc(steps, func(st step) bool { return st.Action == Create })); err != nil {
		return steps, err
	}

	busy, refused := false, map[string]bool{}
	for i, st := range steps {
		if refused[st.chain] || refused[""] || st.exposes && len(refused) > 0 {
			left = append(left, st)
			continue
		}
		var failure error
		if busy && (st.locks() || st.exposes) {
			busy, failure = false, s.awaitActive(ctx, b.ID)
		} else if st.Resource == aPort && i > 0 && time.Since(s.started) > turn {
			failure = errPending // There may be thousands.
		}
		if failure == nil {
			failure = s.take(ctx, b, st)
		}
		switch {
		case failure == nil && st.Action == Create && st.Resource == aBalancer:
			return steps[i+1:], errPending
		case failure == nil:
			busy = busy || st.locks()
		case !rest.Refused(failure):
			return append(left, steps[i:]...), multierr.Append(err, failure)
		case st.excuse != "":
			s.warn(st.excuse, "%v", failure)
		default:
			refused[st.chain], left, err = true, append(left, st), multierr.Append(err, failure)
		}
	}
	if busy && s.mode != updating {
		err = multierr.Append(err, s.awaitActive(ctx, b.ID))
	}
	return left, err
}

func (s *site) take(ctx context.Context, b *lbaas.Balancer, st step) error {
	err := st.do(ctx, &s.clients)
	if err == nil {
		klog.FromContext(ctx).V(2).Info("Changed OpenStack", "service", klog.KObj(s.svc), "region", s.entry.region, "step", st.Step)
		return nil
	}
	// Octavia says 409 both for "busy" and for "exists already".
	if rest.Status(err) == http.StatusConflict && st.locks() && b.ID != "" {
		if now, _ := s.backend.Get(ctx, b.ID); now != nil && now.Status.Pending() {
			return errPending
		}
		if strings.Contains(err.Error(), "immutable") {
			err = fmt.Errorf("%w; if this lasts, the cloud may need provider-requires-serial-api-calls", err)
		}
	}
	return fmt.Errorf("cannot %s: %w", st.Step, err)
}

// await returns the balancer once it is at rest, or nil once it is gone, or soon errPending.
func (s *site) await(ctx context.Context, id string) (*lbaas.Balancer, error) {
	if s.mode == planning || time.Since(s.started) > turn {
		return nil, errPending
	}
	for _, pause := range pauses {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		switch b, err := s.backend.Get(ctx, id); {
		case errors.Is(err, rest.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, errors.New(err.Error()) // It is no refusal of the next step.
		case !b.Status.Pending():
			return b, nil
		}
	}
	return nil, errPending
}

func (s *site) awaitActive(ctx context.Context, id string) error {
	b, err := s.await(ctx, id)
	if b != nil && b.Status != lbaas.Active {
		return errBroken(b)
	}
	return err
}

func errBroken(b *lbaas.Balancer) error {
	return fmt.Errorf("load balancer %s is in %s: ask the cloud's operator to repair it (on Octavia, by a failover), "+
		"or delete it, and a new one takes over its floating IP", b.ID, b.Status)
}
