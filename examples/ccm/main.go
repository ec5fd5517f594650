// Command ccm is a cloud controller manager for a cluster on one or several
// OpenStack regions. It takes the flags of openstack-cloud-controller-manager:
//
//	ccm --cloud-provider=openstack --cloud-config=/etc/config/cloud.conf
//
// With OS_CCM_REGIONAL=true, new provider IDs name the Keystone region. With load-balancer-class,
// as a key or as a flag, it serves only the Services of that class, beside another controller manager.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	opts, err := options.NewCloudControllerManagerOptions()
	exitOn(err)

	var flags cliflag.NamedFlagSets
	source := configSource{provider: opts.KubeCloudShared.CloudProvider}
	flags.FlagSet("OpenStack").StringVar(&source.class, "load-balancer-class", "",
		"Serve only the Services with this spec.loadBalancerClass. It replaces the config's key, so that two controllers can share one config.")
	userAgent := flags.FlagSet("OpenStack").StringArray("user-agent", nil,
		"Text to put at the front of the User-Agent of OpenStack requests. May be repeated.")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var cfg *config.Config
	initCloud := func(c *appconfig.CompletedConfig) cloudprovider.Interface {
		cloud, err := regionstack.New(cfg, regionstack.Options{ // It does no network I/O, so it succeeds whichever regions are down.
			Regions:      regions.Options{UserAgent: *userAgent},
			LoadBalancer: loadbalancer.Options{ClusterName: c.ComponentConfig.KubeCloudShared.ClusterName},
		})
		exitOn(err)
		legacyregistry.RawMustRegister(cloud.Metrics())
		go cloud.Follow(ctx, source.load)
		return cloud
	}

	command := app.NewCloudControllerManagerCommand(
		opts, initCloud, app.DefaultInitFuncConstructors, names.CCMControllerAliases(), flags, ctx.Done())
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		cfg, err = source.load()
		exitOn(err)
		for _, warning := range cfg.Warnings {
			klog.Warning(warning)
		}
		exitOn(standAside(command, cfg.LoadBalancerClass))
		return run(command, args)
	}
	useOurVersion(command)
	code := cli.Run(command)
	stop()
	os.Exit(code)
}

// standAside gives the controller of a class its own Lease and port, unless flags name them. With
// the usual Lease it would keep the other controller manager from ever becoming the leader.
func standAside(command *cobra.Command, class string) (err error) {
	if class == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(class))
	for name, value := range map[string]string{
		"leader-elect-resource-name": fmt.Sprintf("cloud-controller-manager-%x", sum[:5]),
		"secure-port":                "10268",
		"controllers":                "-" + names.ServiceLBController, // The Cloud needs none of the framework's.
	} {
		if !command.Flag(name).Changed {
			err = errors.Join(err, command.Flags().Set(name, value))
		}
	}
	return err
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

// configSource holds the flags that say where the config comes from.
type configSource struct {
	provider *options.CloudProviderOptions
	class    string
}

func (s *configSource) load() (*config.Config, error) {
	if s.provider.Name != regionstack.ProviderName {
		return nil, fmt.Errorf("--cloud-provider is %q: set it to openstack", s.provider.Name)
	}
	if s.provider.CloudConfigFile == "" {
		return nil, errors.New("--cloud-config is missing: set it to the path of cloud.conf")
	}
	opts := config.Options{Environ: os.Environ()}
	if os.Getenv("OS_CCM_REGIONAL") == "true" {
		opts.ProviderIDFormat = config.ProviderIDKeystone
	}
	cfg, err := config.Load(s.provider.CloudConfigFile, opts)
	if err == nil {
		cfg.LoadBalancerClass = cmp.Or(s.class, cfg.LoadBalancerClass)
	}
	return cfg, err
}

// exitOn is used instead of klog.Fatal, which buries the error under stack traces.
func exitOn(err error) {
	if err != nil {
		klog.ErrorS(err, "Cannot start")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}
