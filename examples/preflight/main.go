// Command preflight tells what regionstack would do to a cluster, and writes
// nothing to OpenStack or Kubernetes:
//
//	preflight --cloud-config cloud.conf [--kubeconfig FILE] [--cluster-name NAME] [-o json]
//
// It exits with 0 if switching is safe, 1 if something would be replaced or
// removed, and 2 if it could not tell.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	progress := io.Discard
	if term.IsTerminal(int(os.Stderr.Fd())) {
		progress = os.Stderr
	}
	outcome, err := run(ctx, os.Args[1:], os.Stdout, progress)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "preflight:", err)
	}
	os.Exit(outcome.exitCode())
}

func run(ctx context.Context, args []string, out, progress io.Writer) (verdict, error) {
	flags := flag.NewFlagSet("preflight", flag.ContinueOnError)
	path := flags.String("cloud-config", "", "the controller's cloud.conf or clouds.yaml")
	kubeconfig := flags.String("kubeconfig", "", "the cluster's kubeconfig; without it, only the regions are checked")
	clusterName := flags.String("cluster-name", "kubernetes", "the controller's --cluster-name")
	format := flags.String("o", "table", "table or json")
	switch err := flags.Parse(args); {
	case err != nil:
		return unknown, err
	case *path == "" || flags.NArg() > 0:
		return unknown, errors.New("give the config's path with --cloud-config")
	case *format != "table" && *format != "json":
		return unknown, fmt.Errorf("-o is %q: it must be table or json", *format)
	}

	opts := config.Options{Environ: os.Environ()}
	if os.Getenv("OS_CCM_REGIONAL") == "true" {
		opts.ProviderIDFormat = config.ProviderIDKeystone
	}
	cfg, err := config.Load(*path, opts)
	if err != nil {
		return unknown, err
	}
	pool, err := regions.New(cfg, regions.Options{UserAgent: []string{"preflight"}})
	if err != nil {
		return unknown, err
	}
	var kube kubernetes.Interface
	if *kubeconfig != "" {
		if kube, err = connect(*kubeconfig); err != nil {
			return unknown, fmt.Errorf("--kubeconfig: %w", err)
		}
	}

	found, err := newChecker(pool, *clusterName, progress).check(ctx, kube)
	if err != nil {
		return unknown, err
	}
	if *format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return found.Verdict, encoder.Encode(found)
	}
	return found.Verdict, found.print(out)
}

func connect(kubeconfig string) (kubernetes.Interface, error) {
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	rest.Timeout = kubeTimeout
	return kubernetes.NewForConfig(rest)
}
