// Package cli holds what the example commands share: their flags for a cloud, a cluster and a format.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/version"
	"github.com/regionstack/regionstack/regions"
)

const kubeTimeout = time.Minute

// errVersionAsked is how Open tells Main that the command is to print its version instead of running.
var errVersionAsked = errors.New("--version is set")

// Main runs a command, and exits with its code. progress discards what it gets unless the standard error is a terminal.
func Main(name string, run func(ctx context.Context, progress io.Writer) (code int, err error)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	progress := io.Discard
	if term.IsTerminal(int(os.Stderr.Fd())) {
		progress = os.Stderr
	}
	code, err := run(ctx, progress)
	stop()
	switch {
	case errors.Is(err, errVersionAsked):
		fmt.Println("regionstack", version.String())
		code = 0
	case err != nil && !errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	}
	os.Exit(code)
}

// Show replaces the line of progress.
func Show(progress io.Writer, format string, args ...any) {
	fmt.Fprintf(progress, "\r\x1b[K"+format, args...)
}

// Session is what the shared flags lead to.
type Session struct {
	Pool *regions.Pool
	// Kube is nil without --kubeconfig.
	Kube kubernetes.Interface
	// APIServer is the URL that Kube talks to.
	APIServer string
	AsJSON    bool
}

// Open adds the shared flags to a command's own, and parses them all. withoutKube ends the help of --kubeconfig.
func Open(flags *flag.FlagSet, args []string, withoutKube string) (*Session, error) {
	path := flags.String("cloud-config", "", "the controller's cloud.conf or clouds.yaml")
	kubeconfig := flags.String("kubeconfig", "", "the cluster's kubeconfig; without it, "+withoutKube)
	format := flags.String("o", "table", "table or json")
	wantsVersion := flags.Bool("version", false, "print the version, and exit")
	switch err := flags.Parse(args); {
	case err != nil:
		return nil, err
	case *wantsVersion:
		return nil, errVersionAsked
	case *path == "" || flags.NArg() > 0:
		return nil, errors.New("give the config's path with --cloud-config")
	case *format != "table" && *format != "json":
		return nil, fmt.Errorf("-o is %q: it must be table or json", *format)
	}

	opts := config.Options{Environ: os.Environ()}
	if os.Getenv("OS_CCM_REGIONAL") == "true" {
		opts.ProviderIDFormat = config.ProviderIDKeystone
	}
	cfg, err := config.Load(*path, opts)
	if err != nil {
		return nil, err
	}
	s := &Session{AsJSON: *format == "json"}
	if s.Pool, err = regions.New(cfg, regions.Options{UserAgent: []string{flags.Name()}}); err != nil {
		return nil, err
	}
	if *kubeconfig != "" {
		if err := s.connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}); err != nil {
			return nil, fmt.Errorf("--kubeconfig: %w", err)
		}
	}
	return s, nil
}

// FindCluster sets Kube as kubectl would, unless --kubeconfig has: from $KUBECONFIG or ~/.kube/config,
// or else from the Pod's service account. Kube stays nil if there is none of these.
func (s *Session) FindCluster() error {
	if s.Kube != nil {
		return nil
	}
	// The default rules would also copy a kubeconfig from where very old clients kept it.
	files := clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	if err := s.connect(&clientcmd.ClientConfigLoadingRules{Precedence: files}); err != nil && !clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf("the default kubeconfig: %w; correct it, or give another with --kubeconfig", err)
	}
	return nil
}

func (s *Session) connect(rules *clientcmd.ClientConfigLoadingRules) error {
	rest, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return err
	}
	rest.Timeout = kubeTimeout
	client, err := kubernetes.NewForConfig(rest)
	if err != nil {
		return err
	}
	s.Kube, s.APIServer = client, rest.Host
	return nil
}

// WriteJSON writes a report, indented.
func WriteJSON[T any](out io.Writer, report T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
