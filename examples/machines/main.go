// Command machines is a small machine controller for a cluster in several regions. It spreads the control
// plane and the workers over the regions, each in a server group, and puts the control plane behind a balancer
// in every region. If a region is down, full or out of quota, its machines go to another.
//
//	machines --cloud-config cloud.conf [--name NAME] [--control-plane N] [--workers N] create|list|delete
//
// Each region needs an image, a flavor and a network of the given names. The file NAME.json stands for
// the status that a controller would keep in Kubernetes. Without arguments, it runs all three on a fake cloud.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "machines:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var s spec
	flags := flag.NewFlagSet("machines", flag.ContinueOnError)
	configPath := flags.String("cloud-config", "", "a cloud.conf or a clouds.yaml")
	flags.StringVar(&s.name, "name", "example", "the cluster's name, which must be unique in the project")
	flags.UintVar(&s.controlPlane, "control-plane", 3, "the number of machines that run an API server")
	flags.UintVar(&s.workers, "workers", 3, "the number of other machines")
	flags.StringVar(&s.image, "image", "node", "the name of the image")
	flags.StringVar(&s.flavor, "flavor", "m1.small", "the name of the flavor")
	flags.StringVar(&s.network, "network", "private", "the name of the network")
	timeout := flags.Duration("timeout", 20*time.Minute, "how long to keep trying")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	if len(args) == 0 {
		return demonstrate(ctx, s, out)
	}

	commands := map[string]func(*cluster, context.Context) error{"create": (*cluster).create, "list": (*cluster).list, "delete": (*cluster).delete}
	command := commands[flags.Arg(0)]
	if command == nil || flags.NArg() != 1 || *configPath == "" || s.name == "" {
		return errors.New("give --cloud-config and any other flags, and then create, list or delete")
	}
	cfg, err := config.Load(*configPath, config.Options{Environ: os.Environ()})
	if err != nil {
		return err
	}
	c, err := openCluster(s, cfg, regions.Options{}, s.name+".json", out)
	if err != nil {
		return err
	}
	return command(c, ctx)
}

// demonstrate uses a fake cloud in which east has room for only two servers.
func demonstrate(ctx context.Context, s spec, out io.Writer) error {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	if err != nil {
		return err
	}
	defer cloud.Close()
	cloud.Region("east").AddImage(openstacktest.Image{Name: s.image})
	cloud.Region("west").AddImage(openstacktest.Image{Name: s.image})
	cloud.Region("east").SetQuota(openstacktest.Quota{Servers: 2})

	dir, err := os.MkdirTemp("", "machines")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := openCluster(s, cloud.Config(), regions.Options{}, filepath.Join(dir, "status.json"), out)
	if err != nil {
		return err
	}
	return errors.Join(c.create(ctx), c.list(ctx), c.delete(ctx))
}
