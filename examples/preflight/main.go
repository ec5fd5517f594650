// Command preflight tells what regionstack would do to a cluster, and writes
// nothing to OpenStack or Kubernetes:
//
//	preflight --cloud-config cloud.conf [--kubeconfig FILE] [--cluster-name NAME] [-o json]
//
// Without --kubeconfig it finds the cluster as kubectl does, also in a Pod.
//
// It exits with 0 if switching is safe, 1 if something would be replaced or
// removed, and 2 if it could not tell.
package main

import (
	"context"
	"flag"
	"io"
	"os"

	"github.com/regionstack/regionstack/examples/internal/cli"
)

func main() {
	cli.Main("preflight", func(ctx context.Context, progress io.Writer) (int, error) {
		outcome, err := run(ctx, os.Args[1:], os.Stdout, progress)
		return outcome.exitCode(), err
	})
}

func run(ctx context.Context, args []string, out, progress io.Writer) (verdict, error) {
	flags := flag.NewFlagSet("preflight", flag.ContinueOnError)
	clusterName := flags.String("cluster-name", "kubernetes", "the controller's --cluster-name")
	session, err := cli.Open(flags, args, "the default one or the Pod's service account is used")
	if err != nil {
		return unknown, err
	}
	if err := session.FindCluster(); err != nil {
		return unknown, err
	}
	found, err := newChecker(session.Pool, *clusterName, progress).check(ctx, session.Kube)
	if err != nil {
		return unknown, err
	}
	found.APIServer = session.APIServer
	if session.AsJSON {
		return found.Verdict, cli.WriteJSON(out, found)
	}
	return found.Verdict, found.print(out)
}
