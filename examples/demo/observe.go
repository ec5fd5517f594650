package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

func await(what string, done func() bool) error {
	err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		return fmt.Errorf("expected %s", what)
	}
	return nil
}

// awaitNodes waits for exactly these Nodes, each initialised in the region that its name starts with.
func (d *demo) awaitNodes(names ...string) error {
	return await(fmt.Sprintf("the Nodes %q", names), func() bool {
		return slices.EqualFunc(d.cluster.Nodes(), names, func(node corev1.Node, name string) bool {
			region, _, _ := strings.Cut(name, "-")
			return node.Spec.ProviderID == "openstack://"+region+"/"+d.servers[name] && len(node.Status.Addresses) > 0
		})
	})
}

func (d *demo) awaitAnswer(name, want string) error {
	return await(fmt.Sprintf("the answer %q for %s", want, name), func() bool {
		node := d.cluster.Node(name)
		return node != nil && d.answer(node) == want
	})
}

// answer is what the controller is told when it asks for a Node's server.
func (d *demo) answer(node *corev1.Node) string {
	instances, _ := d.cloud.InstancesV2()
	switch exists, err := instances.InstanceExists(context.Background(), node); {
	case err != nil:
		return "cannot tell"
	case exists:
		return "exists"
	}
	return "gone"
}

func (d *demo) floatingIPs() (all []string) {
	for _, name := range regionNames {
		for _, ip := range d.openstack.Region(name).FloatingIPs() {
			all = append(all, ip.Address.String())
		}
	}
	return all
}

func (d *demo) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	defer d.printBalancers(table)
	fmt.Fprintln(table, "\tNODE\tREADY\tREGION\tADDRESS\tPROVIDER ID\tSERVER")
	for _, node := range d.cluster.Nodes() {
		address := ""
		if len(node.Status.Addresses) > 0 {
			address = node.Status.Addresses[0].Address
		}
		fmt.Fprintf(table, "\t%s\t%s\t%s\t%s\t%.25s…\t%s\n", node.Name, node.Status.Conditions[0].Status,
			node.Labels[corev1.LabelTopologyRegion], address, node.Spec.ProviderID, d.answer(&node))
	}
	fmt.Fprintln(table)
}

func (d *demo) printBalancers(table io.Writer) {
	if d.addresses == nil {
		return
	}
	fmt.Fprintln(table, "\tREGION\tBALANCERS\tMEMBERS\tFLOATING IP\tIN THE SERVICE'S STATUS\tCONDITION")
	for _, name := range regionNames {
		region, members, address := d.openstack.Region(name), []string{}, "-"
		for _, b := range region.LoadBalancers() {
			for _, m := range b.Listeners[0].Pool.Members {
				members = append(members, m.Name)
			}
		}
		for _, ip := range region.FloatingIPs() {
			address = ip.Address.String()
		}
		reason := ""
		if d.cluster.Service("web") != nil {
			reason = d.cluster.Condition("web", "LoadBalancerReady."+name).Reason
		}
		fmt.Fprintf(table, "\t%s\t%d\t%s\t%s\t%t\t%s\n", name, len(region.LoadBalancers()), cmp.Or(strings.Join(members, ","), "-"),
			address, slices.Contains(d.cluster.Addresses("web"), address), cmp.Or(reason, "-"))
	}
	fmt.Fprintln(table)
}
