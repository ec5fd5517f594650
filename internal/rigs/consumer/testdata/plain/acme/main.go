// Command acme is the controller manager of a made-up vendor. It has a login, a
// config key, balancer names and tags of its own, and is no fork.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

func main() {
	ctx := context.Background()
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		klog.Exit(err)
	}
	initCloud := func(c *appconfig.CompletedConfig) cloudprovider.Interface {
		cloud, err := newCloud(ctx, c.ComponentConfig.KubeCloudShared.CloudProvider.CloudConfigFile)
		if err != nil {
			klog.Exit(err)
		}
		return cloud
	}
	os.Exit(cli.Run(app.NewCloudControllerManagerCommand(
		opts, initCloud, app.DefaultInitFuncConstructors, names.CCMControllerAliases(), cliflag.NamedFlagSets{}, ctx.Done())))
}

func newCloud(ctx context.Context, path string) (*regionstack.Cloud, error) {
	load := func() (*config.Config, error) {
		return config.Load(path, config.Options{KeepExtraKeys: true, ExternalLogin: true})
	}
	cfg, err := load()
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		klog.Warning(warning)
	}
	cloud, err := regionstack.New(cfg, regionstack.Options{
		Regions:      regions.Options{UserAgent: []string{"acme"}, Login: login},
		LoadBalancer: loadbalancer.Options{Name: balancerName, Tags: balancerTags},
	})
	if err != nil {
		return nil, err
	}
	go cloud.Follow(ctx, load)
	return cloud, nil
}

// login trades the key in the section [Acme] for a token of Keystone.
func login(ctx context.Context, r regions.LoginRequest) (regions.Token, error) {
	address, _ := r.Extra.Get("Acme", r.Region.Name(), "token-url")
	key, _ := r.Extra.Get("Acme", r.Region.Name(), "api-key")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(address), nil)
	if err != nil {
		return regions.Token{}, fmt.Errorf("[Acme] token-url: %w", err)
	}
	req.Header.Set("Acme-Key", string(key))
	reply, err := r.Client.Do(req)
	if err != nil {
		return regions.Token{}, err
	}
	defer reply.Body.Close()

	switch reply.StatusCode {
	case http.StatusOK:
		var body struct{ Token config.Secret }
		err = json.NewDecoder(reply.Body).Decode(&body)
		return regions.Token{ID: body.Token}, err
	case http.StatusUnauthorized:
		return regions.Token{}, fmt.Errorf("%w: check [Acme] api-key", regions.ErrLoginRefused)
	}
	return regions.Token{}, fmt.Errorf("the token service answers %s", reply.Status)
}

func balancerName(cluster string, svc *corev1.Service) (string, error) {
	return fmt.Sprintf("acme-%s-%s", cluster, svc.Name), nil
}

func balancerTags(_ string, svc *corev1.Service) ([]string, error) {
	return []string{"acme-billing=" + svc.Namespace}, nil
}
