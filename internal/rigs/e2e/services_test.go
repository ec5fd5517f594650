//go:build e2e && linux

package e2e_test

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

const lbPrefix = "loadbalancer.openstack.org/"

// awaitEqual polls slowly, to spare OpenStack, and shows the last difference if it gives up.
func awaitEqual[T any](t *testing.T, what string, want T, get func() T) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		if got := get(); assert.ObjectsAreEqual(want, got) || time.Now().After(deadline) {
			require.Equal(t, want, got, "waited %v for %s", patience, what)
			return
		}
	}
}

// step runs a subtest that those after it build on.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// join registers a Ready Node for a server, and returns its address once a controller has initialised it.
func (c *cluster) join(t *testing.T, server *servers.Server) string {
	t.Helper()
	node := joining(server.Name, server.ID)
	node.Status.Conditions[0].Status = corev1.ConditionTrue
	c.create(t, node)
	return c.awaitInitialised(t, node.Name).Status.Addresses[0].Address
}

// service is a Service in the namespace "default". Its name is in that of all that is made for it.
type service struct {
	name string
	api  typedcorev1.ServiceInterface
	// strangers are the IDs of balancers and floating IPs that have its name and are not its own.
	strangers []string
	// vipPorts are those of the balancers that it has been seen on, by region.
	vipPorts map[string]string
}

// service names a Service that does not exist yet. At the end of the test,
// what it has in these regions is removed by force, so call this before start.
func (c *cluster) service(t *testing.T, prefix string, sites ...*site) *service {
	t.Helper()
	s := &service{name: unique(prefix), api: c.kube.CoreV1().Services(metav1.NamespaceDefault), vipPorts: map[string]string{}}
	t.Cleanup(func() {
		for _, in := range sites {
			in.purge(t, s.name)
		}
	})
	return s
}

// removeServices removes all but the API server's own, with no help from a controller.
func removeServices(t *testing.T, api typedcorev1.ServiceInterface) {
	t.Helper()
	ctx := context.Background()
	list, err := api.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name!=kubernetes"})
	require.NoError(t, err)
	for _, svc := range list.Items {
		require.NoError(t, api.Delete(ctx, svc.Name, metav1.DeleteOptions{}))
		_, err := api.Patch(ctx, svc.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			require.NoError(t, err)
		}
	}
}

// change is an edit of a Service.
type change func(*corev1.Service)

// annotated sets an annotation under lbPrefix; "" removes it.
func annotated(name, value string) change {
	return func(svc *corev1.Service) {
		delete(svc.Annotations, lbPrefix+name)
		if value != "" {
			metav1.SetMetaDataAnnotation(&svc.ObjectMeta, lbPrefix+name, value)
		}
	}
}

// listening sets the ports. Kubernetes keeps the node ports of those that stay.
func listening(ports ...corev1.ServicePort) change {
	return func(svc *corev1.Service) { svc.Spec.Ports = ports }
}

func tcp(port int32) corev1.ServicePort {
	return corev1.ServicePort{Name: fmt.Sprint("tcp-", port), Protocol: corev1.ProtocolTCP, Port: port}
}

func udp(port int32) corev1.ServicePort {
	return corev1.ServicePort{Name: fmt.Sprint("udp-", port), Protocol: corev1.ProtocolUDP, Port: port}
}

func (s *service) get(t *testing.T) *corev1.Service {
	t.Helper()
	svc, err := s.api.Get(t.Context(), s.name, metav1.GetOptions{})
	require.NoError(t, err)
	return svc
}

// write creates the Service, of type LoadBalancer, or edits it.
func (s *service) write(t *testing.T, changes ...change) {
	t.Helper()
	require.NoError(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		svc, err := s.api.Get(t.Context(), s.name, metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		if isNew {
			svc = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
		} else if err != nil {
			return err
		}
		for _, edit := range changes {
			edit(svc)
		}
		if isNew {
			_, err = s.api.Create(t.Context(), svc, metav1.CreateOptions{})
		} else {
			_, err = s.api.Update(t.Context(), svc, metav1.UpdateOptions{})
		}
		return err
	}))
}

// apply writes the Service, and returns once the controller has ensured it without an error.
func (c *controller) apply(t *testing.T, s *service, changes ...change) {
	t.Helper()
	from := len(c.log(t))
	s.write(t, changes...)
	c.awaitEvents(t, from, s, "EnsuringLoadBalancer", "EnsuredLoadBalancer")
}

// awaitEvents waits for events in this order, from an offset in the log on.
// The API server will not do, as it is told of only so many for one object.
func (c *controller) awaitEvents(t *testing.T, from int, s *service, reasons ...string) {
	t.Helper()
	for _, reason := range reasons {
		event := regexp.MustCompile(`object="default/` + s.name + `".* reason="` + reason + `"`)
		await(t, reason+" of "+s.name, func() bool {
			c.requireRunning(t)
			at := event.FindStringIndex(c.log(t)[from:])
			if at != nil {
				from += at[1]
			}
			return at != nil
		})
	}
}

func (s *service) delete(t *testing.T) {
	t.Helper()
	require.NoError(t, s.api.Delete(t.Context(), s.name, metav1.DeleteOptions{}))
	s.awaitGone(t)
}

func (s *service) awaitGone(t *testing.T) {
	t.Helper()
	await(t, "Service "+s.name+" to go", func() bool {
		_, err := s.api.Get(context.Background(), s.name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// plain returns what the Service's ports give, with no annotation, for members at these addresses.
func (s *service) plain(t *testing.T, addresses ...string) frontends {
	t.Helper()
	spec, all := s.get(t).Spec, frontends{}
	for _, port := range spec.Ports {
		f := frontend{Protocol: string(port.Protocol), PoolProtocol: string(port.Protocol), Method: "ROUND_ROBIN"}
		for _, address := range addresses {
			f.Members = append(f.Members, member(address, int(port.NodePort), int(spec.HealthCheckNodePort)))
		}
		slices.Sort(f.Members)
		all[int(port.Port)] = f
	}
	return all
}

// with edits the frontends of these ports.
func (all frontends) with(edit func(*frontend), ports ...int) frontends {
	for _, port := range ports {
		f := all[port]
		edit(&f)
		all[port] = f
	}
	return all
}

func (s *service) balancers(t *testing.T, in *site) []loadbalancers.LoadBalancer {
	t.Helper()
	return slices.DeleteFunc(in.balancers(t, s.name), func(b loadbalancers.LoadBalancer) bool { return slices.Contains(s.strangers, b.ID) })
}

// balancer is one that serves. FloatingIP is empty if it is internal.
type balancer struct{ ID, VIP, FloatingIP string }

// awaitBalancer returns the Service's only balancer in a region, once it is at rest with exactly these frontends.
func (s *service) awaitBalancer(t *testing.T, in *site, want frontends) balancer {
	t.Helper()
	var b loadbalancers.LoadBalancer
	awaitEqual(t, "the balancer of "+s.name+" in "+in.name, want, func() frontends {
		all := s.balancers(t, in)
		require.Len(t, all, 1, "balancers of %s in %s", s.name, in.name)
		b = all[0]
		return in.frontends(t, &b)
	})
	s.vipPorts[in.name] = b.VipPortID
	return balancer{b.ID, b.VipAddress, in.floatingIPAt(t, b.VipPortID)}
}

// awaitStatus waits for the status to list exactly these addresses.
func (s *service) awaitStatus(t *testing.T, want ...string) {
	t.Helper()
	awaitEqual(t, "the status of "+s.name, want, func() (got []string) {
		for _, ingress := range s.get(t).Status.LoadBalancer.Ingress {
			got = append(got, cmp.Or(ingress.IP, ingress.Hostname))
		}
		return got
	})
}

// opening is a security group: its rules for ingress, as "PROTOCOL PORT from PREFIX", and the addresses of its ports.
type opening struct{ Rules, On []string }

// awaitOpening waits for the Service's only security group in a region.
func (s *service) awaitOpening(t *testing.T, in *site, want opening) {
	t.Helper()
	slices.Sort(want.Rules)
	slices.Sort(want.On)
	awaitEqual(t, "the security group of "+s.name+" in "+in.name, want, func() (got opening) {
		all := in.groups(t, s.name)
		require.Len(t, all, 1, "security groups of %s in %s", s.name, in.name)
		for _, r := range all[0].Rules {
			if r.Direction == "ingress" {
				assert.Equal(t, r.PortRangeMin, r.PortRangeMax)
				got.Rules = append(got.Rules, fmt.Sprintf("%s %d from %s", r.Protocol, r.PortRangeMin, r.RemoteIPPrefix))
			}
		}
		for _, p := range in.portsIn(t, all[0].ID) {
			got.On = append(got.On, p.FixedIPs[0].IPAddress)
		}
		slices.Sort(got.Rules)
		slices.Sort(got.On)
		return got
	})
}

// leftovers lists the balancers, floating IPs, ports and security groups that the Service has in these regions.
func (s *service) leftovers(t *testing.T, sites ...*site) (left []string) {
	t.Helper()
	for _, in := range sites {
		add := func(kind, id string) {
			if !slices.Contains(s.strangers, id) {
				left = append(left, kind+" "+id+" in "+in.name)
			}
		}
		for _, b := range in.balancers(t, s.name) {
			add("balancer", b.ID)
		}
		for _, ip := range in.floatingIPs(t, s.name) {
			add("floating IP", ip.ID)
		}
		for _, g := range in.groups(t, s.name) {
			add("security group", g.ID)
		}
		if id, ok := s.vipPorts[in.name]; ok {
			if err := ports.Get(context.Background(), in.neutron, id).Err; !lab.IsNotFound(err) {
				require.NoError(t, err)
				add("port", id)
			}
		}
	}
	return left
}
