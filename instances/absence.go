package instances

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/regions"
)

// This file alone decides that a server is gone.

// miss is a region's answer that is not the server.
type miss struct {
	region *regions.Region
	// failure is nil if Nova said that there is no such server.
	failure error
	// project is that of the region's login, or empty if it has never logged in.
	project string
	// keystone and keystoneRegion say where the region is, whatever we call it.
	keystone, keystoneRegion string
}

func newMiss(r *regions.Region, err error) miss {
	settings := r.Config()
	m := miss{region: r, keystone: keystoneOf(settings.Auth.URL), keystoneRegion: settings.KeystoneRegion}
	if !errors.Is(err, regions.ErrNotFound) {
		m.failure = named(r, err)
	}
	// A context that has ended gets what is known, and starts no login.
	ended, end := context.WithCancel(context.Background())
	end()
	project, _ := r.ProjectID(ended)
	m.project = labelValue(project)
	return m
}

// keystoneOf is the same for the usual spellings of one auth-url.
func keystoneOf(authURL string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(authURL), "/"), "/v3")
}

// judge returns InstanceNotFound if the misses prove that the server of a Node
// with a provider ID is gone, and else why they do not.
func judge(c claim, misses []miss, partialView bool) error {
	if err := doubt(c, misses); err != nil {
		return fmt.Errorf("cannot tell whether server %s exists: %w", c.server, err)
	}
	if partialView && !slices.ContainsFunc(misses, func(m miss) bool { return m.failure == nil && owns(c, m) }) {
		return fmt.Errorf("server %s is not here, but with partial-view it may be another controller's: "+
			"delete the Node by hand if it is gone, or set its %s label to our name for its region",
			c.server, corev1.LabelTopologyRegion)
	}
	return fmt.Errorf("server %s: %w", c.server, cloudprovider.InstanceNotFound)
}

// owns reports whether the Node is certainly this controller's.
func owns(c claim, m miss) bool {
	fits := c.id.Region() != "" || slices.Contains(c.labelled, m.region)
	return c.names(m.region) || fits && c.project != "" && c.project == m.project
}

// judgeUnregistered is judge for a Node without a provider ID, whose name no
// region knows. That proves little, so the Node must also look abandoned.
func judgeUnregistered(node *corev1.Node, c claim, misses []miss, partialView bool, grace time.Duration, now time.Time) error {
	const remedy = "no server has its name or system UUID: start its kubelet with --provider-id, " +
		"or label it " + LabelUnmanaged + "=true if it is no OpenStack server"
	ready, since := readiness(node)
	if partialView || grace == 0 || !kubenode.Uninitialized(node) || ready || since.IsZero() || now.Sub(since) < grace {
		return errors.New(remedy)
	}
	if err := doubt(c, misses); err != nil {
		return fmt.Errorf("%s: %w", remedy, err)
	}
	return fmt.Errorf("it never registered, and no server has its name or system UUID: %w", cloudprovider.InstanceNotFound)
}

// doubt returns the reason to think that the server may exist after all, or nil.
func doubt(c claim, misses []miss) error {
	if failures := blocking(c, misses); len(failures) > 0 {
		return multierr.Combine(failures...)
	}
	// Even if the ID names a region of ours: installations share Keystone regions.
	if c.unserved {
		return unservedLabel(c)
	}
	if c.project != "" && !deniedByProject(c, misses) {
		return fmt.Errorf("its %s label is %s, and no login of its region is for that project: "+
			"restore the login, or remove the label if the server is gone", LabelProjectID, c.project)
	}
	return nil
}

// deniedByProject reports whether the Node's project said no where it counts.
// A project spans the regions of its Keystone, and its no in one of them says
// nothing of another whose login is wrong.
func deniedByProject(c claim, misses []miss) bool {
	labelled := slices.DeleteFunc(slices.Clone(misses), func(m miss) bool { return !slices.Contains(c.labelled, m.region) })
	if len(labelled) > 0 {
		misses = labelled
	}
	denied := func(where miss) bool {
		return slices.ContainsFunc(misses, func(m miss) bool {
			return m.failure == nil && m.project == c.project && m.keystone == where.keystone && m.keystoneRegion == where.keystoneRegion
		})
	}
	own := slices.IndexFunc(misses, func(m miss) bool { return m.project == c.project })
	return own >= 0 && !slices.ContainsFunc(misses, func(m miss) bool { return m.keystone == misses[own].keystone && !denied(m) })
}

// blocking returns the failures of the regions that could hold the server. If
// the Node's project is known, a region that logs in to another cannot. Nor can
// one of another Keystone, once the region that the Node names has said no.
func blocking(c claim, misses []miss) []error {
	var failures []error
	for _, m := range misses {
		otherKeystone := m.project == "" && slices.ContainsFunc(misses, func(no miss) bool {
			return no.failure == nil && no.project == c.project && c.names(no.region) && no.keystone != m.keystone
		})
		ruledOut := c.project != "" && (otherKeystone || m.project != "" && m.project != c.project)
		if m.failure != nil && !ruledOut {
			failures = append(failures, m.failure)
		}
	}
	return failures
}

func unservedLabel(c claim) error {
	return fmt.Errorf("its %s label names the %w %q: add that region to the config, or correct the label",
		corev1.LabelTopologyRegion, regions.ErrUnknownRegion, c.label)
}
