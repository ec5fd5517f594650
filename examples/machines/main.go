// Command machines is a small machine controller in the manner of Cluster API
// Provider OpenStack. From a Secret's data and an identityRef, it makes a server
// group, a network with its subnet and router, and a security group. It gives each
// machine a port and a server, prints their provider IDs, and removes it all.
//
//	machines [--region NAME] [--count N] [--policy POLICY]
//	machines --os-cloud NAME --image ID --flavor ID [--network ID] [--only create|delete] ...
//
// Without --os-cloud it runs on a fake cloud with three hosts.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second interrupt ends the clean-up too.
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "machines:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	c := &cluster{}
	template := machine{cluster: c}
	flags := flag.NewFlagSet("machines", flag.ContinueOnError)
	flags.StringVar(&c.identity.cloudName, "os-cloud", "", "the entry of clouds.yaml; without it, a fake cloud is used")
	flags.StringVar(&c.identity.region, "region", "", "identityRef.region, which also goes into the provider IDs")
	flags.StringVar(&template.image, "image", "", "the ID of the image")
	flags.StringVar(&template.flavor, "flavor", "", "the ID of the flavor")
	flags.StringVar(&c.network, "network", "", "the ID of a network to use; without it, one is made")
	flags.StringVar(&c.cidr, "cidr", "10.6.0.0/24", "the IPv4 range of the network that is made")
	flags.StringVar(&c.name, "name", "example-control-plane", "the name of all that the machines share, and the start of their own names")
	policy := flags.String("policy", string(servergroups.SoftAntiAffinity), "the policy of the group")
	caPath := flags.String("cacert", "", "a PEM file with the cloud's CA")
	count := flags.Int("count", 3, "the number of machines")
	only := flags.String("only", "", "create or delete; the default is one after the other")
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() > 0, *count < 1, *only != "" && *only != "create" && *only != "delete":
		return errors.New("give flags only, a --count of 1 or more, and create or delete for --only")
	case c.identity.cloudName == "":
		region := cmp.Or(c.identity.region, "RegionOne")
		cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: region}}})
		if err != nil {
			return err
		}
		defer cloud.Close()
		aimAtFake(&template, cloud, region)
	case *only != "delete" && (template.image == "" || template.flavor == ""):
		return errors.New("--os-cloud needs the IDs of an --image and a --flavor")
	default:
		if c.identity.secret, err = readSecret(*caPath); err != nil {
			return err
		}
	}
	template.group = servergroups.Spec{Name: c.name, Policy: servergroups.Policy(*policy)}
	machines := make([]*machine, *count)
	for i := range machines {
		machines[i] = new(template)
		machines[i].name = fmt.Sprintf("%s-%d", c.name, i+1)
	}

	r := reconciler{regions.NewCache(0, regions.Options{UserAgent: []string{"machines-example"}})}
	var err error
	if *only != "delete" {
		if err = ensureGroups(ctx, r, machines); err != nil {
			return err // The group may be another's, and nothing else was made.
		}
		err = boot(ctx, r, c, machines, out)
	}
	if *only != "create" {
		err = errors.Join(err, remove(context.WithoutCancel(ctx), r, c, machines, out))
	}
	return err
}

func ensureGroups(ctx context.Context, r reconciler, machines []*machine) error {
	var workers errgroup.Group
	for _, m := range machines {
		workers.Go(func() error { return r.reconcileGroup(ctx, m) })
	}
	return workers.Wait()
}

// boot takes the machines in turn, as a control plane does: Nova can only keep
// a server apart from those that have a host.
func boot(ctx context.Context, r reconciler, c *cluster, machines []*machine, out io.Writer) error {
	if err := r.reconcileCluster(ctx, c); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s network=%s securityGroup=%s\n", c.name, c.status.networkID, c.status.securityGroupID)
	for _, m := range machines {
		if err := requeue(ctx, m, r.reconcileServer); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s group=%s host=%.8s providerID=%s\n", m.name, m.status.groupID, m.status.hostID, m.status.providerID)
	}
	return nil
}

func remove(ctx context.Context, r reconciler, c *cluster, machines []*machine, out io.Writer) (failures error) {
	for _, m := range machines {
		if err := requeue(ctx, m, r.reconcileDelete); err != nil {
			failures = errors.Join(failures, err)
		} else {
			fmt.Fprintln(out, m.name, "deleted")
		}
	}
	switch isGone, err := r.deleteCluster(ctx, c); {
	case err != nil:
		failures = errors.Join(failures, err)
	case isGone:
		fmt.Fprintln(out, c.name, "deleted")
	default:
		fmt.Fprintln(out, c.name, "is still in use")
	}
	return failures
}

// requeue stands for a controller's work queue, except that it gives up on an error.
func requeue(ctx context.Context, m *machine, reconcile func(context.Context, *machine) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		switch done, err := reconcile(ctx, m); {
		case err != nil:
			return fmt.Errorf("machine %s: %w", m.name, err)
		case done:
			return nil
		}
		time.Sleep(pause)
	}
}
