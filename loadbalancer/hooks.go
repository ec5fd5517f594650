package loadbalancer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// callHooks returns an error if a function fails, or if its result cannot be used. The event with that error is for the Service's user.
func (lb *LoadBalancer) callHooks(cluster string, svc *corev1.Service, isDeletion bool) (rollout.Hooks, error) {
	if isDeletion {
		return lb.callHooksForDeletion(cluster, svc), nil
	}
	name, nameErr := lb.customName(cluster, svc)
	tags, tagsErr := lb.customTags(cluster, svc)
	defaults, defaultsErr := lb.defaultAnnotations(cluster, svc)
	hooks := rollout.Hooks{Custom: ownership.Custom{Name: name, Tags: tags}, NamesBalancers: lb.opts.Name != nil, Defaults: defaults}
	switch {
	case defaultsErr != nil:
		hooks.Missing = rollout.MissingDefaults
	case nameErr != nil, tagsErr != nil:
		hooks.Missing = rollout.MissingNameOrTags
	}
	return hooks, multierr.Combine(nameErr, tagsErr, defaultsErr)
}

// callHooksForDeletion cannot fail, or a Service that a function rejects could never be deleted.
func (lb *LoadBalancer) callHooksForDeletion(cluster string, svc *corev1.Service) rollout.Hooks {
	var found findings.Findings
	name, err := lb.customName(cluster, svc)
	mayHaveUnmarkedBalancer := len(svc.Status.LoadBalancer.Ingress) > 0 && svc.Annotations[settings.KeyPlacedIn] == ""
	if err != nil && mayHaveUnmarkedBalancer {
		found.Warn(findings.LeftBehind, "a load balancer that an earlier controller has made may stay, so look for it yourself: %v", err)
	}
	defaults, err := lb.defaultAnnotations(cluster, svc)
	if err != nil {
		defaults = map[string]string{settings.KeyKeepFloatingIP: "true"} // A released address cannot be had back.
		found.Warn(findings.LeftBehind, "any floating IP is kept, unless %s is false: %v", settings.KeyKeepFloatingIP, err)
	}
	return rollout.Hooks{Custom: ownership.Custom{Name: name}, NamesBalancers: lb.opts.Name != nil, Defaults: defaults, Warnings: found.Warnings}
}

func (lb *LoadBalancer) customName(cluster string, svc *corev1.Service) (string, error) {
	if lb.opts.Name == nil {
		return "", nil
	}
	name, err := lb.opts.Name(cluster, svc.DeepCopy())
	switch {
	case err != nil:
	case strings.TrimSpace(name) == "":
		err = errors.New("the name is empty")
	case len(name) > 255 || !utf8.ValidString(name):
		err = fmt.Errorf("%q is not text of at most 255 bytes", name)
	default:
		return name, nil
	}
	return "", fmt.Errorf("the controller manager has no name for the load balancer: %w", err)
}

func (lb *LoadBalancer) customTags(cluster string, svc *corev1.Service) ([]string, error) {
	if lb.opts.Tags == nil {
		return nil, nil
	}
	tags, err := lb.opts.Tags(cluster, svc.DeepCopy())
	if i := slices.IndexFunc(tags, func(tag string) bool { return !settings.IsValidTag(tag) }); i >= 0 && err == nil {
		err = fmt.Errorf("%q cannot be one: tags are not empty, %s", tags[i], settings.TagRule)
	}
	if err != nil {
		return nil, fmt.Errorf("the controller manager has no tags for the load balancer: %w", err)
	}
	return slices.Sorted(slices.Values(tags)), nil
}

func (lb *LoadBalancer) defaultAnnotations(cluster string, svc *corev1.Service) (map[string]string, error) {
	if lb.opts.DefaultAnnotations == nil {
		return nil, nil
	}
	defaults, err := lb.opts.DefaultAnnotations(cluster, svc.DeepCopy())
	if err == nil {
		err = settings.CheckDefaults(defaults, lb.regionNames)
	}
	if err != nil {
		return nil, fmt.Errorf("the controller manager has no default annotations for the Service: %w", err)
	}
	return maps.Clone(defaults), nil
}
