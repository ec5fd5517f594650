package loadbalancer_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	ready  = "LoadBalancerReady"
	synced = "LoadBalancerSynced"
	// atOnce is the time in which an address must leave the status.
	atOnce = 5 * time.Second
	// recovery is the time after which it must be back.
	recovery = 30*time.Second + atOnce
)

// inTwoSites runs a test with the Service web in east and west.
func inTwoSites(t *testing.T, annotations string, test func(*world)) {
	t.Helper()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.web(append(strings.Fields(annotations), "region=east,west")...)
		test(w)
	})
}

// published names the regions whose floating IPs are in the status of web.
func (w *world) published() string {
	var names []string
	for _, address := range w.Addresses("web") {
		name := address
		for _, r := range w.cfg.Regions {
			if slices.ContainsFunc(w.cloud.Region(r.Name()).FloatingIPs(), func(ip openstacktest.FloatingIP) bool { return ip.Address.String() == address }) {
				name = r.Name()
			}
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

// condition describes one of web's, as STATUS/REASON.
func (w *world) condition(conditionType string) string {
	c := w.Condition("web", conditionType)
	return string(c.Status) + "/" + c.Reason
}

func (w *world) setSiteReady(region string, status corev1.ConditionStatus) {
	for _, n := range w.Nodes() {
		if n.Labels[corev1.LabelTopologyRegion] == region {
			w.SetReady(n.Name, status)
		}
	}
}

// killSite freezes a region's APIs, and its Nodes stop reporting.
func (w *world) killSite(region string) {
	w.cloud.Region(region).Fail(openstacktest.Fault{Frozen: true})
	w.setSiteReady(region, corev1.ConditionUnknown)
}

func (w *world) reviveSite(region string) {
	w.cloud.Region(region).Recover()
	w.setSiteReady(region, corev1.ConditionTrue)
}

// reload gives the running controller a config in which a region's [LoadBalancer] section is edited.
func (w *world) reload(region string, edit func(*config.LoadBalancer)) {
	w.t.Helper()
	cfg := *w.cfg
	cfg.Regions = slices.Clone(cfg.Regions)
	edit(&cfg.Regions[slices.IndexFunc(cfg.Regions, func(r config.Region) bool { return r.Name() == region })].LoadBalancer)
	w.cfg = &cfg
	changes, err := w.provider.Regions().Reload(w.t.Context(), w.cfg)
	require.NoError(w.t, err)
	require.Empty(w.t, changes.NeedRestart)
}

// patches counts those of Services since ClearActions.
func (w *world) patches() (n int) {
	for _, action := range w.Client.Actions() {
		if action.Matches("patch", "services") {
			n++
		}
	}
	return n
}

// gauge returns the value of a metric whose labels have these values, in the order of their names.
func (w *world) gauge(name string, labelValues ...string) float64 {
	w.t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(w.provider.Metrics())
	families, err := registry.Gather()
	require.NoError(w.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var values []string
			for _, label := range m.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && slices.Equal(values, labelValues) {
				return m.GetGauge().GetValue()
			}
		}
	}
	require.FailNow(w.t, "no such metric", "%s %q", name, labelValues)
	return 0
}

func (w *world) servicesIn(region, state string) float64 {
	return w.gauge("regionstack_loadbalancer_services", region, state)
}

func cordoned(n *corev1.Node) { n.Spec.Unschedulable = true }
