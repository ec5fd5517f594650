package regionstack_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/internal/version"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// scrape returns each series as "name value value…", by its labels' order.
func scrape(t *testing.T, cloud *regionstack.Cloud) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(cloud.Metrics()))
	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func (w *world) newCloud(opts regions.Options) *regionstack.Cloud {
	opts.Transport = w.openstack.Transport()
	cloud, err := regionstack.New(w.openstack.Config(), regionstack.Options{Regions: opts})
	require.NoError(w.t, err)
	return cloud
}

func TestMetricsOfAWorkingCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, installations("east"))
		var observed atomic.Int64
		cloud := w.newCloud(regions.Options{Observe: func(context.Context, regions.Request) { observed.Add(1) }})
		defer w.Start(cloud, kubesim.Options{})()
		go cloud.Follow(t.Context(), func() (*config.Config, error) { return nil, os.ErrNotExist })
		w.AddNode(kubesim.Joining("worker", w.openstack.Region("east").AddServer("worker").ID))
		pass(time.Second)
		w.AddService(kubesim.Balanced("web", 80))
		pass(time.Minute)
		w.DeleteService("web")
		pass(time.Minute)

		series := scrape(t, cloud)
		assert.Subset(t, series, map[string]float64{
			"regionstack_build_info " + runtime.Version() + " " + version.String(): 1,

			"openstack_api_requests_total server_get":                            1,
			"openstack_api_requests_total version_list":                          1,
			"openstack_api_requests_total loadbalancer_create":                   1,
			"openstack_api_requests_total floating_ip_delete":                    1,
			"openstack_api_request_errors_total loadbalancer_create":             0,
			"cloudprovider_openstack_reconcile_total loadbalancer_delete":        1,
			"cloudprovider_openstack_reconcile_errors_total loadbalancer_ensure": 0,
			"regionstack_loadbalancer_reconciles_total delete success east":      1,
			"regionstack_server_lookups_total miss east":                         1,
			"regionstack_requests_total success east identity":                   1,
			"regionstack_config_reloads_total error":                             1,
			"regionstack_config_not_in_use error":                                1,
		})
		assert.Positive(t, series["regionstack_loadbalancer_reconciles_total ensure waiting east"])
		assert.Len(t, w.openstack.Requests(), int(observed.Load()), "the caller's own observer")

		// The operations page has exactly the metrics that exist, and the alerts use no other.
		var names []string
		for name := range series {
			names = append(names, strings.Fields(name)[0])
		}
		assert.Equal(t, slices.Compact(slices.Sorted(slices.Values(names))), metricsIn(t, "docs/operations.md"))
		assert.Subset(t, names, metricsIn(t, "examples/ccm/chart/alerts.yaml"))
	})
}

func metricsIn(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\w*(regionstack|openstack)_\w+`).FindAllString(string(text), -1))))
}

func TestAnOutageShowsOnceInTheLogAndInTheMetrics(t *testing.T) {
	for outcome, fault := range map[string]openstacktest.Fault{
		"unreachable": {ProxyNotFound: true},
		"timeout":     {Frozen: true},
		"throttled":   {Status: http.StatusTooManyRequests},
	} {
		t.Run(outcome, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, installations("east", "west"))
				cloud, west := w.newCloud(regions.Options{}), w.openstack.Region("west")
				var mu sync.Mutex
				var lines []string
				ctx := klog.NewContext(t.Context(), funcr.New(func(_, line string) {
					mu.Lock()
					defer mu.Unlock()
					lines = append(lines, line)
				}, funcr.Options{}))
				instances, _ := cloud.InstancesV2()
				ask := func() {
					for i := range 50 {
						_, _ = instances.InstanceExists(ctx, kubesim.Joined(fmt.Sprint("node-", i), "openstack:///"+west.AddServer("node").ID))
						pass(2 * time.Second)
					}
				}

				fault.Service = openstacktest.Compute
				undo := west.Fail(fault)
				ask()
				down := scrape(t, cloud)
				assert.Subset(t, down, map[string]float64{
					"regionstack_service_reachable west compute": map[string]float64{"throttled": 1}[outcome],
					"regionstack_service_reachable east compute": 1,
				})
				assert.Positive(t, down["regionstack_requests_total "+outcome+" west compute"])
				undo()
				ask()
				assert.EqualValues(t, 1, scrape(t, cloud)["regionstack_service_reachable west compute"])

				mu.Lock()
				defer mu.Unlock()
				require.Len(t, lines, 2)
				assert.Contains(t, lines[0], "is unreachable")
				assert.Contains(t, lines[1], "answers again")
			})
		})
	}
}
