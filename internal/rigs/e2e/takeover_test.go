//go:build e2e && linux

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer"
)

// form is how an earlier provider named things. It wrote neither tags nor annotations.
// {A} is the name made of the Service's UID, and {LB} the one made of its name.
type form struct {
	name, description, listener, pool, monitor, member string
	// floatingIP is its description. Without one, it is never released.
	floatingIP string
}

var (
	inTreeForm = form{
		name: "{A}", description: "Kubernetes external service {A}",
		listener: "listener_{A}_0", pool: "pool_{A}_0", monitor: "monitor_{A}_0", member: "member_{A}_0_{node}",
	}
	// untaggedForm is that of OCCM 1.14 to 1.22.
	untaggedForm = form{
		name: "{LB}", description: "Kubernetes external service {service} from cluster kubernetes",
		listener: "listener_0_{LB}", pool: "pool_0_{LB}", monitor: "monitor_0_{LB})", member: "member_0_{node}_{LB}_",
		floatingIP: "Floating IP for Kubernetes external service {service} from cluster kubernetes",
	}
)

// inherit creates a Service, and all that an earlier provider would have made
// for it, with one Node as member. The balancer is still pending.
func (s *service) inherit(t *testing.T, in *site, f form, node *corev1.Node) balancer {
	t.Helper()
	s.write(t, listening(tcp(80)))
	svc := s.get(t)
	spell := strings.NewReplacer(
		"{A}", ("a" + strings.ReplaceAll(string(svc.UID), "-", ""))[:32],
		"{LB}", "kube_service_kubernetes_default_"+s.name,
		"{service}", "default/"+s.name,
		"{node}", node.Name,
	).Replace
	made := in.createBalancer(t, loadbalancers.CreateOpts{
		Name: spell(f.name), Description: spell(f.description),
		Listeners: []listeners.CreateOpts{{
			Name: spell(f.listener), Protocol: listeners.ProtocolTCP, ProtocolPort: 80,
			DefaultPool: &pools.CreateOpts{
				Name: spell(f.pool), Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
				Monitor: &monitors.CreateOpts{Name: spell(f.monitor), Type: monitors.TypeTCP, Delay: 5, Timeout: 3, MaxRetries: 1},
				Members: []pools.CreateMemberOpts{{
					Name: spell(f.member), Address: node.Status.Addresses[0].Address, SubnetID: in.ids.Subnet,
					ProtocolPort: int(svc.Spec.Ports[0].NodePort),
				}},
			},
		}},
	})

	var ip *floatingips.FloatingIP
	var err error
	opts := floatingips.CreateOpts{FloatingNetworkID: in.ids.ExternalNetwork, PortID: made.VipPortID, Description: spell(f.floatingIP)}
	if f.floatingIP == "" {
		ip = in.allocate(t, opts) // which fails the test if it has been released by the end
	} else {
		ip, err = floatingips.Create(t.Context(), in.neutron, opts).Extract()
		require.NoError(t, err)
	}
	svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: ip.FloatingIP}}
	_, err = s.api.UpdateStatus(t.Context(), svc, metav1.UpdateOptions{})
	require.NoError(t, err)
	return balancer{made.ID, made.VipAddress, ip.FloatingIP}
}

// forecast is the part of preflight's JSON that the tests read.
type forecast struct {
	Verdict  string
	Nodes    []struct{ Name, Fate string }
	Services []struct {
		Name    string
		Regions []loadbalancer.RegionPlan
	}
}

// preflight runs examples/preflight, which must find switching safe, and write nothing.
func (c *cluster) preflight(t *testing.T, conf, user string) (f forecast) {
	t.Helper()
	cmd := exec.Command(built("preflight"), "--cloud-config", mount(t, t.TempDir(), conf), "--kubeconfig", c.Kubeconfig(), "-o", "json")
	cmd.Env, cmd.Stderr = []string{}, t.Output()
	before, requests := c.versions(t), c.record(t, "octavia", "neutron", "nova", "barbican")
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	require.NoError(t, json.Unmarshal(out, &f))
	assert.Equal(t, "safe", f.Verdict)
	made := by(user, requests(t))
	assert.True(t, slices.ContainsFunc(made, func(r request) bool { return r.User == user }), "the logs should show its reads")
	assert.Empty(t, writes(made))
	assert.Equal(t, before, c.versions(t))
	return f
}

// versions returns the resource version of every Node and Service.
func (c *cluster) versions(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, name := range c.nodeNames(t) {
		all["Node "+name] = c.node(t, name).ResourceVersion
	}
	services, err := c.kube.CoreV1().Services(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, svc := range services.Items {
		all["Service "+svc.Name] = svc.ResourceVersion
	}
	return all
}

// steps returns every step as "ACTION RESOURCE of BALANCER".
func (f forecast) steps() (all []string) {
	for _, svc := range f.Services {
		for _, plan := range svc.Regions {
			for _, step := range plan.Steps {
				text := fmt.Sprintf("%s %s", step.Action, step.Resource)
				if step.Resource != "tag" {
					text += " of " + plan.BalancerID
				}
				all = append(all, text)
			}
		}
	}
	return all
}

// asSteps spells new tags, and updates of these balancers and their listeners, as
// forecast.steps does. No other write belongs in a takeover, so any other stays as it is.
func asSteps(requests []request, balancers ...*loadbalancers.LoadBalancer) (all []string) {
	known := map[string]string{}
	for _, b := range balancers {
		known[b.ID] = "update load balancer of " + b.ID
		for _, l := range b.Listeners {
			known[l.ID] = "update listener of " + b.ID
		}
	}
	for _, r := range requests {
		if strings.Contains(r.URL, "/tags/") && r.Method == http.MethodPut {
			all = append(all, "update tag")
		} else if step, ok := known[path.Base(r.URL)]; ok && r.Method == http.MethodPut {
			all = append(all, step)
		} else {
			all = append(all, fmt.Sprint(r))
		}
	}
	return all
}
