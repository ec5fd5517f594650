// Command ccm is a cloud controller manager for a cluster on one or several
// OpenStack regions. It takes the flags of openstack-cloud-controller-manager:
//
//	ccm --cloud-provider=openstack --cloud-config=/etc/config/cloud.conf
//
// With OS_CCM_REGIONAL=true, new provider IDs name the Keystone region.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client-go's metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the version metric
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/version"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	opts, err := options.NewCloudControllerManagerOptions()
	exitOn(err)

	var flags cliflag.NamedFlagSets
	userAgent := flags.FlagSet("OpenStack").StringArray("user-agent", nil,
		"Text to put at the front of the User-Agent of OpenStack requests. May be repeated.")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	initCloud := func(c *appconfig.CompletedConfig) cloudprovider.Interface {
		provider := c.ComponentConfig.KubeCloudShared.CloudProvider
		cloud, err := newCloud(ctx, provider.Name, provider.CloudConfigFile, *userAgent)
		exitOn(err)
		return cloud
	}

	command := app.NewCloudControllerManagerCommand(
		opts, initCloud, app.DefaultInitFuncConstructors, names.CCMControllerAliases(), flags, ctx.Done())
	useOurVersion(command)
	code := cli.Run(command)
	stop()
	os.Exit(code)
}

// useOurVersion makes --version print our version. The framework would print that of Kubernetes, which is v0.0.0 in a plain build.
func useOurVersion(command *cobra.Command) {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if asked := command.Flag("version").Value.String(); asked == "true" || asked == "raw" {
			fmt.Println("regionstack", version.String())
			return nil
		}
		klog.InfoS("Starting regionstack", "version", version.String())
		return run(command, args)
	}
}

// newCloud does no network I/O, so it succeeds whichever regions are down.
func newCloud(ctx context.Context, provider, path string, userAgent []string) (*regionstack.Cloud, error) {
	if provider != "openstack" {
		return nil, fmt.Errorf("--cloud-provider is %q: set it to openstack", provider)
	}
	if path == "" {
		return nil, errors.New("--cloud-config is missing: set it to the path of cloud.conf")
	}
	opts := config.Options{Environ: os.Environ()}
	if os.Getenv("OS_CCM_REGIONAL") == "true" {
		opts.ProviderIDFormat = config.ProviderIDKeystone
	}
	load := func() (*config.Config, error) { return config.Load(path, opts) }
	cfg, err := load()
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		klog.Warning(warning)
	}
	cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{UserAgent: userAgent}})
	if err == nil {
		legacyregistry.RawMustRegister(cloud.Metrics())
		go cloud.Follow(ctx, load)
	}
	return cloud, err
}

// exitOn is used instead of klog.Fatal, which buries the error under stack traces.
func exitOn(err error) {
	if err != nil {
		klog.ErrorS(err, "Cannot start")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}
