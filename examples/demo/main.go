// Command demo runs Kubernetes' real cloud controllers on regionstack, against
// three fake OpenStack installations and an in-memory Kubernetes API. It prints
// what it observes, and fails if that is not what regionstack promises.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

var regionNames = []string{"east", "west", "edge"}

type demo struct {
	openstack *openstacktest.Cloud
	cluster   *kubesim.Cluster
	cloud     *regionstack.Cloud
	kubelets  *kubesim.Kubelets
	stop      func()
	// servers holds the ID of each Node's server.
	servers map[string]string
	// addresses are those that the Service got first.
	addresses []string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var opts openstacktest.Options
	for _, name := range regionNames {
		opts.Regions = append(opts.Regions, openstacktest.RegionOptions{Name: name, Installation: name})
	}
	d := demo{cluster: kubesim.New(), servers: map[string]string{}, stop: func() {}}
	if d.openstack, err = openstacktest.Start(opts); err != nil {
		return err
	}
	defer d.openstack.Close()
	ctx, stopKubelets := context.WithCancel(context.Background())
	defer stopKubelets()
	d.kubelets = d.cluster.StartKubelets(ctx, 8*time.Second) // Real Leases last 40 s, and the controller's patience is in proportion.
	if err := d.restart(); err != nil {
		return err
	}
	defer func() { d.stop() }()

	for i, chapter := range []struct {
		title string
		play  func() error
	}{
		{"Nodes join in three independent installations.", d.join},
		{"The Service web asks for a load balancer in east and in west.", d.publish},
		{"West goes dark. Its address leaves the status within seconds, while Kubernetes still calls its Nodes Ready.", d.silence},
		{"West's Nodes turn NotReady, and the controller restarts. No Node is lost, and edge-2 still joins.", d.outage},
		{"West returns. After 30 seconds of health, the same address is published again.", d.recovery},
		{"The server of west-2 is deleted. Only its Node goes, though west-1 is NotReady too.", d.deletion},
		{"The Service is deleted, and leaves nothing behind.", d.cleanUp},
	} {
		fmt.Printf("%d. %s\n\n", i+1, chapter.title)
		err := chapter.play()
		d.print()
		if err != nil {
			return err
		}
	}
	fmt.Println("All as promised.")
	return nil
}

func (d *demo) join() error {
	d.boot("east", "east-1")
	d.boot("west", "west-1")
	d.boot("west", "west-2")
	d.boot("edge", "edge-1")
	return d.awaitNodes("east-1", "edge-1", "west-1", "west-2")
}

func (d *demo) publish() error {
	web := kubesim.Balanced("web", 80)
	web.Annotations["loadbalancer.openstack.org/region"] = "east,west"
	web.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferClose)
	d.cluster.AddService(web)
	return await("an address in each region", func() bool {
		d.addresses = d.cluster.Addresses("web")
		return len(d.addresses) == 2 && slices.Equal(d.addresses, d.floatingIPs())
	})
}

func (d *demo) silence() error {
	d.openstack.Region("west").Fail(openstacktest.Fault{Down: true})
	d.kubelets.Set(kubesim.Dead, "west-1", "west-2")
	return await("west to be withdrawn as silent", func() bool {
		warnings := d.cluster.Warnings("web")
		i := slices.IndexFunc(warnings, func(w string) bool { return strings.HasPrefix(w, loadbalancer.ReasonRegionWithdrawn) })
		if i < 0 || d.cluster.Condition("web", "LoadBalancerReady.west").Reason != "SiteSilent" {
			return false
		}
		fmt.Printf("   Event %s\n\n", warnings[i])
		return true
	})
}

func (d *demo) outage() error {
	d.cluster.SetReady("west-1", corev1.ConditionUnknown)
	d.cluster.SetReady("west-2", corev1.ConditionUnknown)
	if err := d.restart(); err != nil {
		return err
	}
	if err := d.awaitAnswer("west-1", "cannot tell"); err != nil {
		return err
	}
	time.Sleep(time.Second) // Ten passes of the controller that removes Nodes.
	d.boot("edge", "edge-2")
	return errors.Join(
		await("the Service to report the outage", func() bool {
			return slices.ContainsFunc(d.cluster.Warnings("web"), func(w string) bool { return strings.HasPrefix(w, loadbalancer.ReasonSyncFailed) })
		}),
		d.awaitNodes("east-1", "edge-1", "edge-2", "west-1", "west-2"),
		await("only east's address", func() bool { return slices.Equal(d.cluster.Addresses("web"), d.addresses[:1]) }),
	)
}

func (d *demo) recovery() error {
	d.openstack.Region("west").Recover()
	d.kubelets.Set(kubesim.Kubelet{}, "west-1", "west-2")
	d.cluster.SetReady("west-1", corev1.ConditionTrue)
	d.cluster.SetReady("west-2", corev1.ConditionTrue)
	return errors.Join(
		d.awaitAnswer("west-1", "exists"),
		await("both addresses", func() bool { return slices.Equal(d.cluster.Addresses("web"), d.addresses) }),
		d.awaitNodes("east-1", "edge-1", "edge-2", "west-1", "west-2"),
	)
}

func (d *demo) deletion() error {
	d.openstack.Region("west").DeleteServer(d.servers["west-2"])
	d.cluster.SetReady("west-1", corev1.ConditionUnknown)
	d.cluster.SetReady("west-2", corev1.ConditionUnknown)
	return d.awaitNodes("east-1", "edge-1", "edge-2", "west-1")
}

func (d *demo) cleanUp() error {
	d.cluster.DeleteService("web")
	return await("the Service, its balancers and their addresses to go", func() bool {
		return d.cluster.Service("web") == nil && len(d.floatingIPs()) == 0 &&
			!slices.ContainsFunc(regionNames, func(name string) bool { return len(d.openstack.Region(name).LoadBalancers()) > 0 })
	})
}

// restart replaces the controller manager by one that knows nothing yet.
func (d *demo) restart() (err error) {
	d.stop()
	opts := regionstack.Options{LoadBalancer: loadbalancer.Options{Dial: d.kubelets.Dial}}
	if d.cloud, err = regionstack.New(d.openstack.Config(), opts); err == nil {
		d.stop = d.cluster.Start(d.cloud, kubesim.Options{MonitorPeriod: 100 * time.Millisecond})
	}
	return err
}

// boot makes a server, and registers its Node as the kubelet would.
func (d *demo) boot(region, name string) {
	d.servers[name] = d.openstack.Region(region).AddServer(name).ID
	d.cluster.AddNode(kubesim.Joining(name, d.servers[name]))
}
