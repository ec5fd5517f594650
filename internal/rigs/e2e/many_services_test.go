//go:build e2e && linux

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// startInProcess runs the framework's controllers with our provider, on the lab's API server. opts must have a dialer that stays within the lab.
func (c *cluster) startInProcess(t *testing.T, cfg *config.Config, opts regionstack.Options, editClient func(*rest.Config)) (stop func()) {
	t.Helper()
	require.NotNil(t, opts.LoadBalancer.Dial)
	clientConfig, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig())
	require.NoError(t, err)
	clientConfig.QPS, clientConfig.Burst, clientConfig.ContentType = 20, 30, "application/vnd.kubernetes.protobuf" // The framework's defaults.
	editClient(clientConfig)
	provider, err := regionstack.New(cfg, opts)
	require.NoError(t, err)
	stop = sync.OnceFunc(kubesim.Start(kubernetes.NewForConfigOrDie(clientConfig), provider, kubesim.Options{}))
	t.Cleanup(stop)
	return stop
}

// TestWithdrawingFromManyServices has the real API server, and the fake OpenStack. It counts from the Node turning NotReady.
func TestWithdrawingFromManyServices(t *testing.T) {
	const count = 1000
	c := newCluster(t)
	cloud := openstacktest.NewWithOptions(t, openstacktest.Options{InMemory: true, Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	for _, region := range []string{"east", "west"} {
		cloud.Region(region).AddSecurityGroup(openstacktest.SecurityGroup{Name: "default", Rules: []openstacktest.SecurityGroupRule{{Protocol: "tcp"}}})
		server := cloud.Region(region).AddServer(region)
		node := kubesim.Joined(region, "openstack://"+region+"/"+server.ID)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		c.create(t, node)
	}
	for i := range count {
		s := &service{name: fmt.Sprint("web-", i), api: c.kube.CoreV1().Services("default")}
		s.write(t, annotated("region", "*"), listening(tcp(80)), func(svc *corev1.Service) {
			svc.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferClose)
		})
	}
	factory := informers.NewSharedInformerFactory(c.kube, 0)
	services := factory.Core().V1().Services().Lister()
	factory.Start(t.Context().Done())
	awaitAddresses := func(each int) {
		await(t, fmt.Sprint(each, " addresses for each Service"), func() bool {
			all, err := services.List(labels.Everything())
			require.NoError(t, err)
			return len(slices.DeleteFunc(all, func(svc *corev1.Service) bool { return len(svc.Status.LoadBalancer.Ingress) != each })) == count
		})
	}

	opts := regionstack.Options{Regions: regions.Options{Transport: cloud.Transport()}, LoadBalancer: loadbalancer.Options{
		Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
	}}
	stop := c.startInProcess(t, cloud.Config(), opts, func(client *rest.Config) { client.QPS = -1 }) // Only to set up quickly.
	awaitAddresses(2)
	stop()
	c.startInProcess(t, cloud.Config(), opts, func(*rest.Config) {})

	f := newFigures(t)
	for range *runs {
		began := time.Now()
		c.reportReady(t, "west", corev1.ConditionUnknown)
		awaitAddresses(1)
		f.add(t, "withdrawing a site from 1,000 Services", time.Since(began), 10*time.Second)
		c.reportReady(t, "west", corev1.ConditionTrue)
		awaitAddresses(2)
	}
}
