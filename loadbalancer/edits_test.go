package loadbalancer_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

var seeds = flag.Uint64("seeds", 12, "how many random sequences of edits to try")

var onlyOctavia = regexp.MustCompile(`UDP|SCTP|(proxy-protocol|x-forwarded-for|timeout-client-data)=`)

// randomEdit changes the Service web or the Nodes, and says how.
func randomEdit(r *rig, random *rand.Rand) string {
	settings := r.cfg.Regions[0].LoadBalancer
	lbaas := settings.UseOctavia != nil
	pick := func(choices ...string) string {
		choices = slices.DeleteFunc(choices, func(c string) bool { return lbaas && onlyOctavia.MatchString(c) })
		return choices[random.IntN(len(choices))]
	}
	annotate := func(annotations ...string) string {
		r.EditService("web", annotated(annotations...))
		return fmt.Sprint(annotations)
	}
	spec := func(edit func(*corev1.ServiceSpec)) string {
		r.EditService("web", func(svc *corev1.Service) { edit(&svc.Spec) })
		s := r.Service("web").Spec
		return fmt.Sprint(s.Ports, s.ExternalTrafficPolicy, s.SessionAffinity, s.LoadBalancerSourceRanges)
	}
	switch random.IntN(12) {
	case 0, 1:
		return spec(func(s *corev1.ServiceSpec) {
			port := corev1.ServicePort{Port: 80 + random.Int32N(3), Protocol: corev1.Protocol(pick("TCP", "TCP", "UDP", "SCTP"))}
			switch i := slices.IndexFunc(s.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port }); {
			case i < 0:
				s.Ports = slices.Insert(s.Ports, 0, port)
			case len(s.Ports) > 1 && random.IntN(2) == 0:
				s.Ports = slices.Delete(s.Ports, i, i+1)
			default:
				s.Ports[i] = port
			}
		})
	case 2:
		return spec(func(s *corev1.ServiceSpec) {
			s.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicy(pick("Local", "Local", "Cluster"))
		})
	case 3:
		return spec(func(s *corev1.ServiceSpec) { s.SessionAffinity = corev1.ServiceAffinity(pick("ClientIP", "None")) })
	case 4:
		return spec(func(s *corev1.ServiceSpec) {
			if !lbaas || settings.ManageSecurityGroups {
				s.LoadBalancerSourceRanges = []string{"192.0.2.0/24", "198.51.100.0/24"}[:random.IntN(3)]
			}
		})
	case 5:
		return annotate("proxy-protocol", "x-forwarded-for", pick("proxy-protocol=true", "proxy-protocol=v2", "x-forwarded-for=true", "proxy-protocol"))
	case 6:
		return annotate(pick("lb-method=LEAST_CONNECTIONS", "lb-method"), pick("connection-limit=9", "connection-limit"), pick("timeout-client-data=7", "timeout-client-data"))
	case 7:
		return annotate(pick("enable-health-monitor=true", "enable-health-monitor=false"), pick("health-monitor-delay=9", "health-monitor-delay"))
	case 8:
		return annotate("service.beta.kubernetes.io/openstack-internal-load-balancer=" + pick("true", "false"))
	case 9:
		return annotate("member-regions=" + pick("all", "local"))
	case 10:
		if r.note("region") != "east,west" {
			return annotate("region=east,west")
		}
		return annotate("region=" + pick("east", "west"))
	}
	region := pick("east", "west")
	name := region + "-2"
	if r.Node(name) != nil {
		r.dropNode(name)
	} else {
		r.cloud.Region(region).DeleteServer(r.servers[name].ID)
		r.join(region, name)
	}
	return "Node " + name
}

func TestEditsEndWhereAFreshServiceStarts(t *testing.T) {
	t.Parallel()
	for _, backend := range interruptedBackends {
		t.Run(backend.name, func(t *testing.T) { editAtRandom(t, backend.cloud("east", "west"), backend.configure) })
	}
}

func editAtRandom(t *testing.T, opts openstacktest.Options, configure func(*config.LoadBalancer)) {
	count := *seeds
	if testing.Short() {
		count = min(count, 2)
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onRig(t, opts, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The sequence must repeat.
				r.configure(func(c *config.LoadBalancer) {
					// Left unset, these two keep what the balancer has.
					c.CreateMonitor, c.MemberRegions = new(seed&1 != 0), config.MembersLocal
					c.ManageSecurityGroups, c.SerialAPICalls = seed&2 != 0, seed%3 == 0
				})
				r.reconfigure(configure)
				r.create(service("web", "region=east"))
				var history []string
				for range 12 {
					region := r.note("region")
					history = append(history, randomEdit(r, random))
					// Some edits pile up, and some are overtaken halfway.
					switch n := random.IntN(5); {
					case n > 2 || region != r.note("region"):
						require.NoError(r.t, r.try("web"), history)
					case n == 2:
						down := []string{"east", "west"}[random.IntN(2)]
						addresses, end := r.Addresses("web"), r.outage(down)
						history = append(history, fmt.Sprint(down, " is down: ", r.try("web") != nil))
						require.Len(r.t, r.Addresses("web"), len(addresses), history)
						end()
					case n == 1:
						stopAt := 1 + random.IntN(5)
						r.wire.arm(stopAt, 0, false)
						history = append(history, fmt.Sprint("stopped at ", stopAt, ": ", r.try("web") != nil))
						r.boot()
						_ = r.try("web")
						outlastBackOff() // The last process may have sent a create.
					}
				}
				require.NoError(r.t, r.try("web"), history)
				r.assertConverged("web")
				edited, last := r.picture("web"), r.Service("web")

				outlastBackOff() // Just after a restart, a deletion waits for creates that the last process may have sent.
				r.remove("web")
				r.assertNothingLeft()
				fresh := service("web")
				fresh.Spec, fresh.Annotations = last.Spec, last.Annotations
				annotated("placed-in", "load-balancer-id", "load-balancer-id.east", "load-balancer-id.west",
					"load-balancer-address", "load-balancer-address.east", "load-balancer-address.west")(fresh)
				r.create(fresh)
				require.Equal(r.t, r.picture("web"), edited, history)
			})
		})
	}
}
