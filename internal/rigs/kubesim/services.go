package kubesim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
)

// Balanced returns a Service of type LoadBalancer in the default namespace, with TCP ports.
func Balanced(name string, ports ...int32) *corev1.Service {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Annotations: map[string]string{}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	for _, port := range ports {
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: port})
	}
	return svc
}

// AddService creates a Service with the defaults that an API server gives it.
func (c *Cluster) AddService(svc *corev1.Service) *corev1.Service {
	svc = svc.DeepCopy()
	c.setDefaults(svc)
	return must(c.Client.CoreV1().Services(svc.Namespace).Create(context.Background(), svc, metav1.CreateOptions{}))
}

// AddAPIService creates the Service default/kubernetes, and returns its UID, which is the cluster's ID.
func (c *Cluster) AddAPIService() string {
	svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}}
	return string(c.AddService(svc).UID)
}

// EditService patches a Service of the default namespace, and so undoes no write of a controller.
func (c *Cluster) EditService(name string, edit func(*corev1.Service)) {
	old := c.Service(name)
	svc := old.DeepCopy()
	if svc.Annotations == nil {
		svc.Annotations = map[string]string{}
	}
	edit(svc)
	c.setDefaults(svc)
	// Ports merge by number alone, which would mix up TCP and UDP, so the spec is replaced.
	var patch map[string]json.RawMessage
	data := must(strategicpatch.CreateTwoWayMergePatch(must(json.Marshal(old)), must(json.Marshal(svc)), svc))
	must(0, json.Unmarshal(data, &patch))
	patch["spec"] = must(json.Marshal(struct {
		corev1.ServiceSpec
		Directive string `json:"$patch"`
	}{svc.Spec, "replace"}))
	must(c.Client.CoreV1().Services(svc.Namespace).Patch(context.Background(), name,
		types.StrategicMergePatchType, must(json.Marshal(patch)), metav1.PatchOptions{}))
}

func (c *Cluster) setDefaults(svc *corev1.Service) {
	next := func() int32 { return 30000 + c.nodePorts.Add(1) }
	spec := &svc.Spec
	for i := range spec.Ports {
		p := &spec.Ports[i]
		p.Protocol = cmp.Or(p.Protocol, corev1.ProtocolTCP)
		if p.NodePort == 0 && (spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts) {
			p.NodePort = next()
		}
	}
	if spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = 0
	} else if spec.HealthCheckNodePort == 0 {
		spec.HealthCheckNodePort = next()
	}
}

// DeleteService asks for a Service of the default namespace to go. It stays while it has a finalizer.
func (c *Cluster) DeleteService(name string) {
	must(0, c.Client.CoreV1().Services(metav1.NamespaceDefault).Delete(context.Background(), name, metav1.DeleteOptions{}))
}

// Service returns a Service of the default namespace, or nil.
func (c *Cluster) Service(name string) *corev1.Service {
	svc, err := c.Client.CoreV1().Services(metav1.NamespaceDefault).Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return svc
}

// Addresses returns the addresses or names in the status of a Service of the default namespace.
func (c *Cluster) Addresses(name string) (all []string) {
	if svc := c.Service(name); svc != nil {
		for _, in := range svc.Status.LoadBalancer.Ingress {
			all = append(all, in.IP+in.Hostname)
		}
	}
	return all
}

// WarningEvents returns the warning events of an object.
func (c *Cluster) WarningEvents(name string) []corev1.Event {
	events := must(c.Client.CoreV1().Events("").List(context.Background(), metav1.ListOptions{})).Items
	return slices.DeleteFunc(events, func(e corev1.Event) bool { return e.InvolvedObject.Name != name || e.Type != corev1.EventTypeWarning })
}

// Warnings returns the same, each as "reason: message".
func (c *Cluster) Warnings(name string) (all []string) {
	for _, e := range c.WarningEvents(name) {
		all = append(all, e.Reason+": "+e.Message)
	}
	return all
}

// Condition returns a condition of a Service of the default namespace. It is zero if there is none.
func (c *Cluster) Condition(name, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(c.Service(name).Status.Conditions, conditionType), metav1.Condition{})
}

// SetCondition writes a condition of a Service of the default namespace, as another controller would.
func (c *Cluster) SetCondition(name string, condition metav1.Condition) {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, must(json.Marshal(condition)))
	must(c.Client.CoreV1().Services(metav1.NamespaceDefault).Patch(context.Background(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"))
}

// SetEndpoints gives a Service of the default namespace one ready Pod on each of these Nodes, and no other.
func (c *Cluster) SetEndpoints(name string, nodes ...string) {
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}}}
	for _, node := range nodes {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{NodeName: &node, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
	}
	api := c.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	if _, err := api.Update(context.Background(), slice, metav1.UpdateOptions{}); err != nil {
		must(api.Create(context.Background(), slice, metav1.CreateOptions{}))
	}
}
