package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
)

const (
	// externalPeriod is how often an external check is made, and also how long it may take.
	externalPeriod = 2 * time.Second
	// maxExternalReply is in bytes. The reply is read only so that its connection can be used again.
	maxExternalReply = 4 << 10
)

// ExternalCheck asks someone outside the sites whether clients reach a region. An error is no evidence.
type ExternalCheck func(ctx context.Context, region string) (isReachable bool, err error)

// externalWatch makes the external checks: that of a region's health-url or, without one, the program's.
type externalWatch struct {
	*shared
	// changed is called when a region's result changes.
	changed func()

	mu sync.Mutex
	// results has the regions that are checked. It is replaced, and never changed.
	results map[string]health.Verdict
}

func (w *externalWatch) latest() map[string]health.Verdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.results
}

// start notes which regions are checked, so that a failure from before a restart stands until there is a verdict.
func (w *externalWatch) start() {
	w.results = map[string]health.Verdict{}
	for region := range w.reconcilers {
		if w.isChecked(region) {
			w.results[region] = health.NoVerdict
		}
	}
}

func (w *externalWatch) urlOf(region string) config.Secret {
	cfg, _ := w.config()
	return cfg.ByRegion[region].HealthURL
}

func (w *externalWatch) isChecked(region string) bool {
	return w.urlOf(region) != "" || w.checkExternally != nil
}

// run checks one region until ctx ends.
func (w *externalWatch) run(ctx context.Context, region string) {
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: w.dial, MaxResponseHeaderBytes: 4 * maxExternalReply},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	logger := klog.FromContext(ctx).WithValues("region", region)
	w.whileConfigured(ctx, func() bool { return w.isChecked(region) }, func(ctx context.Context) {
		var check health.ExternalCheck
		hasFailed := false
		wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
			verdict, err := w.ask(ctx, client, region)
			if err != nil && !hasFailed && ctx.Err() == nil {
				logger.Error(err, "The external check gives no verdict, so the last one stands")
			}
			hasFailed, check = err != nil, check.After(verdict)
			w.update(func(results map[string]health.Verdict) { results[region] = check.Result })
		}, externalPeriod)
	}, func() { w.update(func(results map[string]health.Verdict) { delete(results, region) }) })
}

func (w *externalWatch) ask(ctx context.Context, client *http.Client, region string) (health.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, externalPeriod)
	defer cancel()
	var isReachable bool
	var err error
	if address := w.urlOf(region); address != "" {
		isReachable, err = fetchVerdict(ctx, client, address)
	} else if w.checkExternally != nil {
		isReachable, err = w.checkExternally(ctx, region)
	} else {
		return health.NoVerdict, nil // health-url has just been removed.
	}
	switch {
	case err != nil:
		return health.NoVerdict, err
	case isReachable:
		return health.Reachable, nil
	}
	return health.Unreachable, nil
}

// fetchVerdict returns errors without the URL, which may hold a secret.
func fetchVerdict(ctx context.Context, client *http.Client, address config.Secret) (isReachable bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(address), nil)
	if err != nil {
		return false, errors.New("health-url is not a URL")
	}
	reply, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return false, fmt.Errorf("health-url: %w", err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxExternalReply) // The status says all.
	if isSuccess := reply.StatusCode/100 == 2; isSuccess || reply.StatusCode == http.StatusServiceUnavailable {
		return isSuccess, nil
	}
	return false, fmt.Errorf("health-url answers %d, and only 2xx and 503 are verdicts", reply.StatusCode)
}

func (w *externalWatch) update(change func(map[string]health.Verdict)) {
	w.mu.Lock()
	before, next := w.results, maps.Clone(w.results)
	change(next)
	w.results = next
	w.mu.Unlock()
	if !maps.Equal(before, next) {
		w.changed()
	}
}
