package loadbalancer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
)

// protocols returns PORT:LISTENER>POOL for each listener.
func (w *world) protocols() string {
	var all []string
	for _, l := range w.balancer("east").Listeners {
		all = append(all, fmt.Sprintf("%d:%s>%s", l.Port, l.Protocol, l.Pool.Protocol))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// onTwoPorts runs a test with the Service web on 443 and 80. The annotation CERT stands for a certificate.
func onTwoPorts(t *testing.T, annotations string, test func(*world)) {
	t.Run(annotations, func(t *testing.T) {
		inWorld(t, in("east"), func(w *world) {
			w.start()
			svc := service("web", strings.Fields(strings.ReplaceAll(annotations, "CERT", "default-tls-container-ref="+w.east.AddContainer()))...)
			withPorts(443, 80)(svc)
			w.create(svc)
			test(w)
		})
	})
}

func TestEachPortSpeaksWhatItsListsSay(t *testing.T) {
	for annotations, want := range map[string]string{
		"tls-ports=":              "443:TCP>TCP 80:TCP>TCP VIP",
		"CERT":                    "443:TERMINATED_HTTPS>HTTP 80:TERMINATED_HTTPS>HTTP Proxy",
		"CERT tls-ports=443":      "443:TERMINATED_HTTPS>HTTP 80:TCP>TCP Proxy",
		"CERT tls-ports.east=80,": "443:TCP>TCP 80:TERMINATED_HTTPS>HTTP Proxy",
		"x-forwarded-proto=true":  "443:HTTP>HTTP 80:HTTP>HTTP Proxy",
		"CERT tls-ports=443 x-forwarded-for=true":                           "443:TERMINATED_HTTPS>HTTP 80:HTTP>HTTP Proxy",
		"proxy-protocol=v2 proxy-protocol-ports=443":                        "443:TCP>PROXYV2 80:TCP>TCP Proxy",
		"proxy-protocol=true proxy-protocol-ports=443 x-forwarded-for=true": "443:TCP>PROXY 80:HTTP>HTTP Proxy",
		"proxy-protocol=false proxy-protocol-ports=443":                     "443:TCP>TCP 80:TCP>TCP VIP",
	} {
		onTwoPorts(t, annotations, func(w *world) {
			require.Len(w.t, w.Addresses("web"), 1)
			assert.Equal(w.t, want, w.protocols()+" "+string(*w.Service("web").Status.LoadBalancer.Ingress[0].IPMode))
			assert.Empty(w.t, w.events("web"))
			w.assertSilent()
		})
	}
}

func TestANewServiceGetsNoPortWhoseProtocolIsInDoubt(t *testing.T) {
	const listsThePorts = "the Service's TCP ports [443 80]"
	for annotations, want := range map[string]string{
		"CERT tls-ports=https":                          listsThePorts,
		"CERT tls-ports=443,8443":                       listsThePorts,
		"CERT tls-ports=,":                              listsThePorts,
		"CERT tls-port=443":                             "did you mean",
		"tls-ports=443":                                 "needs a certificate",
		"default-tls-container-rf=https://x.example/1":  "did you mean",
		"proxy-protocol=true proxy-protocol-ports=http": listsThePorts,
	} {
		onTwoPorts(t, annotations, func(w *world) {
			assert.Empty(w.t, w.east.LoadBalancers())
			assert.Contains(w.t, w.events("web"), want)
			assert.Contains(w.t, w.events("web"), "decides what a port speaks")
		})
	}
}

func TestAMalformedListLeavesTheListeners(t *testing.T) {
	onTwoPorts(t, "CERT tls-ports=443 proxy-protocol=true proxy-protocol-ports=80", func(w *world) {
		const want = "443:TERMINATED_HTTPS>HTTP 80:TCP>PROXY"
		require.Equal(w.t, want, w.protocols())
		w.cloud.ResetRequests()
		w.edit("web", annotated("tls-ports=https", "proxy-protocol-ports=81"))
		assert.Empty(w.t, w.writes())

		w.edit("web", func(svc *corev1.Service) {
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 8443, NodePort: 32443})
		})
		w.dropNode("east-1")
		w.settle()
		assert.Equal(w.t, want, w.protocols())
		assert.Equal(w.t, []string{"east-2"}, memberNames(w.balancer("east").Listeners[0]))

		w.edit("web", annotated("tls-ports=443, 8443", "proxy-protocol-ports=80"))
		assert.Equal(w.t, want+" 8443:TERMINATED_HTTPS>HTTP", w.protocols())
	})
}

func TestAMisspeltListLeavesTheListeners(t *testing.T) {
	onTwoPorts(t, "proxy-protocol=true proxy-protocol-ports=443 x-forwarded-proto=true", func(w *world) {
		w.edit("web", annotated("proxy-protocol-ports", "proxy-protocol-port=443"))
		assert.Equal(w.t, "443:TCP>PROXY 80:HTTP>HTTP", w.protocols())
	})
}

func TestANewPortDoesNotCopyAPlainOneWhileProxyProtocolIsMalformed(t *testing.T) {
	onTwoPorts(t, "proxy-protocol=true proxy-protocol-ports=80", func(w *world) {
		w.edit("web", func(svc *corev1.Service) {
			annotated("proxy-protocol=V2", "proxy-protocol-ports=80,8080")(svc)
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 8080, NodePort: 32080})
		})
		assert.Equal(w.t, "443:TCP>TCP 80:TCP>PROXY", w.protocols())
	})
}

func TestAShortDelayIsLengthenedOnlyForUDP(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.configure(func(lb *config.LoadBalancer) { lb.CreateMonitor, lb.MonitorDelay = new(true), 2*time.Second })
		w.start()
		svc := service("web")
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Protocol: corev1.ProtocolUDP, Port: 53})
		w.create(svc)
		delays := map[string]int{}
		for _, l := range w.balancer("east").Listeners {
			delays[l.Protocol] = l.Pool.Monitor.Delay
		}
		assert.Equal(t, map[string]int{"TCP": 2, "UDP": 3}, delays)
		assert.Empty(t, w.events("web"))

		w.edit("web", annotated("health-monitor-delay=1"))
		assert.Contains(t, w.events("web"), "so UDP ports get 3")
	})
}

func TestAStatusThatNoDNSNameCanFollowGetsAnEvent(t *testing.T) {
	for annotations, want := range map[string]bool{
		"hostname.east=east.example.com hostname.west=west.example.com":                  true,
		"hostname.east=east.example.com":                                                 true,
		"proxy-protocol=true enable-ingress-hostname=true":                               true,
		"hostname=web.example.com":                                                       false,
		"hostname.east=east.example.com hostname.west=west.example.com publish=failover": false,
	} {
		inWorld(t, in("east", "west"), func(w *world) {
			w.start()
			w.create(service("web", strings.Fields("region=east,west "+annotations)...))
			isSent := slices.ContainsFunc(w.WarningEvents("web"), func(e corev1.Event) bool { return e.Reason == loadbalancer.ReasonSeveralHostnames })
			assert.Equal(t, want, isSent, annotations)
		})
	}
}

func TestWithoutLBProviderTheCloudsOwnIsUsed(t *testing.T) {
	for enabled, want := range map[string]string{"ovn": "ovn", "ovn amphora": "amphora", "ovn amphorav2": "amphorav2", "ovn vendor": "ovn"} {
		opts := in("east")
		opts.Regions[0].Providers = strings.Fields(enabled)
		inWorld(t, opts, func(w *world) {
			w.start()
			w.create(service("web"))
			assert.Equal(t, want, w.balancer("east").Provider, enabled)
			assert.Len(t, w.Addresses("web"), 1)
			assert.Empty(t, w.events("web"), enabled)
		})
	}
}
