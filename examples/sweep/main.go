// Command sweep lists what clusters have made for their Services, and deletes what one of them has left behind:
//
//	sweep --cloud-config cloud.conf [--kubeconfig FILE] [-o json]     list, by cluster
//	sweep ... --cluster ID                                            show what would be deleted
//	sweep ... --cluster ID --delete                                   show that, and delete it
//
// It spares a balancer whose members are running servers, unless the cluster's own
// kubeconfig shows it to be an orphan, or --even-if-serving is given.
//
// It exits with 0 if nothing is left to sweep. It exits with 1 if it has found orphans, has spared such a balancer,
// or has a plan that it was not asked to carry out. It exits with 2 if it could not tell or could not delete.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/examples/internal/cli"
)

func main() {
	cli.Main("sweep", func(ctx context.Context, progress io.Writer) (int, error) {
		outcome, err := run(ctx, os.Args[1:], streams{os.Stdout, os.Stderr, progress})
		return outcome.exitCode(), err
	})
}

func run(ctx context.Context, args []string, to streams) (verdict, error) {
	flags := flag.NewFlagSet("sweep", flag.ContinueOnError)
	var s sweeper
	flags.StringVar(&s.clusterID, "cluster", "", "the ID of the cluster to sweep: the UID of its Service default/kubernetes, or the ID that the list shows for an owner")
	flags.BoolVar(&s.deletes, "delete", false, "delete what the plan for --cluster lists")
	flags.BoolVar(&s.opts.EvenIfServing, "even-if-serving", false, "also sweep the load balancers whose members are running servers")
	timeout := flags.Duration("timeout", 30*time.Minute, "how long to wait for OpenStack in all")
	var err error
	if s.Session, err = cli.Open(flags, args, "sweep reads no cluster"); err != nil {
		return unknown, err
	}
	if s.deletes && s.clusterID == "" {
		return unknown, errors.New("--delete needs --cluster: run sweep without both to see the IDs")
	}
	if s.opts.EvenIfServing && s.clusterID == "" {
		return unknown, errors.New("--even-if-serving needs --cluster: run sweep without both to see the IDs")
	}
	if s.clusterID != "" {
		id, err := uuid.Parse(s.clusterID)
		if err != nil {
			return unknown, fmt.Errorf("--cluster is %q, which is no cluster's ID: run sweep without it to see the IDs", s.clusterID)
		}
		s.clusterID = id.String() // The tags have this spelling, and any other would match nothing.
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	return s.run(ctx, to)
}
