package instances

import (
	"cmp"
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

// miss is the result of asking a region that did not return the server.
type miss struct {
	region *regions.Region
	// failure is nil if Nova said that there is no such server.
	failure error
	// project is that of the region's login, or empty if it has never logged in.
	project string
	// keystone and keystoneRegion identify the region, whatever the config calls it.
	keystone, keystoneRegion string
}

func newMiss(r *regions.Region, err error) miss {
	settings := r.Config()
	m := miss{region: r, keystone: normalizeAuthURL(settings.Auth.URL), keystoneRegion: settings.KeystoneRegion}
	if !errors.Is(err, regions.ErrNotFound) {
		m.failure = withRegion(r, err)
	}
	project, _ := r.ProjectID(withoutRequests(context.Background()))
	m.project = labelValue(project)
	return m
}

// notFound reports whether Nova itself said that there is no such server.
func (m miss) notFound() bool { return m.failure == nil }

// sameKeystoneRegion reports whether two misses come from one Nova, perhaps through different logins.
func (m miss) sameKeystoneRegion(other miss) bool {
	return m.keystone == other.keystone && m.keystoneRegion == other.keystoneRegion
}

// sameLogin reports whether two misses come from one project of one Keystone.
func (m miss) sameLogin(other miss) bool {
	return m.keystone == other.keystone && m.project == other.project
}

// normalizeAuthURL returns the same string for the usual spellings of one auth-url.
func normalizeAuthURL(authURL string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(authURL), "/"), "/v3")
}

// checkAbsence is for a Node with a provider ID. It returns InstanceNotFound if
// the misses prove that the server is gone, and otherwise why they do not.
func checkAbsence(ref nodeRef, misses []miss, partialView bool, trusted func(miss) bool) error {
	if err := reasonToDoubt(ref, misses); err != nil {
		return fmt.Errorf("cannot tell whether server %s exists: %w", ref.serverID, err)
	}
	isOurs := slices.ContainsFunc(misses, func(m miss) bool { return m.notFound() && certainlyBelongsTo(ref, m) })
	if partialView && !isOurs {
		return fmt.Errorf("server %s is not here, but with partial-view it may be another controller's: "+
			"delete the Node by hand if it is gone, or set its %s label to our name for its region",
			ref.serverID, corev1.LabelTopologyRegion)
	}
	for _, m := range misses {
		if needsTrustedLogin(ref, m) && !trusted(m) {
			return fmt.Errorf("cannot tell whether server %s exists: %w", ref.serverID, untrustedLoginError(m))
		}
	}
	return fmt.Errorf("server %s: %w", ref.serverID, cloudprovider.InstanceNotFound)
}

// untrustedLoginError is no regions.Error, since the region has not failed.
func untrustedLoginError(m miss) error {
	return fmt.Errorf("the login to project %s in region %q has found no Node's server, so it may be the wrong one: "+
		"correct the config, or delete the Node if its server is gone", m.project, cmp.Or(m.region.Name(), m.region.KeystoneRegion()))
}

// needsTrustedLogin reports whether a 404 could come from a wrong login, without the Node's labels showing it.
func needsTrustedLogin(ref nodeRef, m miss) bool {
	isLikely := slices.Contains(ref.likelyRegions(), m.region)
	// A region without a name is whichever the catalog offers, so no label can contradict it.
	return isLikely && (ref.project == "" || m.region.Name() == "")
}

// certainlyBelongsTo reports whether the Node is in the region of m, and not in
// another installation that has a Keystone region of the same name.
func certainlyBelongsTo(ref nodeRef, m miss) bool {
	regionFits := ref.id.Region() != "" || slices.Contains(ref.labelled, m.region)
	projectFits := ref.project != "" && ref.project == m.project
	return ref.usesConfigName(m.region) || (regionFits && projectFits)
}

// checkUnregisteredAbsence is checkAbsence for a Node without a provider ID,
// whose name no region knows. A server may have any name, so that proves
// little, and the Node must also look abandoned.
func checkUnregisteredAbsence(ref nodeRef, misses []miss, partialView, abandoned bool, trusted func(miss) bool) error {
	const remedy = "no server has its name or system UUID: start its kubelet with --provider-id, " +
		"or label it " + LabelUnmanaged + "=true if it is no OpenStack server"
	if partialView || !abandoned {
		return errors.New(remedy)
	}
	if err := reasonToDoubt(ref, misses); err != nil {
		return fmt.Errorf("%s: %w", remedy, err)
	}
	if ref.project == "" && !slices.ContainsFunc(misses, trusted) {
		return fmt.Errorf("%s: %w", remedy, untrustedLoginError(misses[0]))
	}
	return fmt.Errorf("it never registered, and no server has its name or system UUID: %w", cloudprovider.InstanceNotFound)
}

// looksAbandoned reports whether a Node was never initialised, and has been not
// Ready for the grace period. With a grace of zero, no Node looks abandoned.
func looksAbandoned(node *corev1.Node, currentGrace func() time.Duration) bool {
	if !kubenode.Uninitialized(node) {
		return false
	}
	grace := currentGrace()
	ready, since := readiness(node)
	hasWaited := grace > 0 && !since.IsZero() && time.Since(since) >= grace
	return !ready && hasWaited
}

// reasonToDoubt returns why the server may exist in spite of the misses, or nil.
func reasonToDoubt(ref nodeRef, misses []miss) error {
	if failures := relevantFailures(ref, misses); len(failures) > 0 {
		return multierr.Combine(failures...)
	}
	// An unknown label counts even if the provider ID names one of our regions.
	// The ID may hold a Keystone region, which another installation can have too.
	if ref.labelUnknown {
		return unknownLabelError(ref)
	}
	if ref.project != "" && !notFoundInOwnProject(ref, misses) {
		return fmt.Errorf("its %s label is %s, and no login of its region is for that project: "+
			"restore the login, or remove the label if the server is gone", LabelProjectID, ref.project)
	}
	return nil
}

// notFoundInOwnProject reports whether a login to the Node's project got a 404
// in every region of that project's Keystone that could hold the server.
//
// One such 404 is not enough, because a project spans all regions of its
// Keystone. If east logs in to the wrong project, a 404 from west's correct
// login says nothing about a server in east.
func notFoundInOwnProject(ref nodeRef, misses []miss) bool {
	labelled := slices.DeleteFunc(slices.Clone(misses), func(m miss) bool { return !slices.Contains(ref.labelled, m.region) })
	if len(labelled) > 0 {
		misses = labelled
	}
	own := slices.IndexFunc(misses, func(m miss) bool { return m.project == ref.project })
	if own < 0 {
		return false
	}
	for _, asked := range misses {
		confirmed := slices.ContainsFunc(misses, func(m miss) bool {
			return m.notFound() && m.project == ref.project && m.sameKeystoneRegion(asked)
		})
		if asked.keystone == misses[own].keystone && !confirmed {
			return false
		}
	}
	return true
}

// relevantFailures returns the failures of the regions that could hold the server.
func relevantFailures(ref nodeRef, misses []miss) []error {
	var failures []error
	for _, m := range misses {
		if m.failure != nil && !ruledOutByProject(ref, m, misses) {
			failures = append(failures, m.failure)
		}
	}
	return failures
}

// ruledOutByProject reports whether the Node's project label shows that the
// region which failed cannot hold the server.
func ruledOutByProject(ref nodeRef, failed miss, misses []miss) bool {
	if ref.project == "" {
		return false
	}
	if failed.project != "" {
		return failed.project != ref.project
	}
	// The region has never logged in, so its project is unknown. But a project
	// belongs to one Keystone, and the Node's own region may have shown which.
	return slices.ContainsFunc(misses, func(m miss) bool {
		isOwnRegion := m.project == ref.project && ref.usesConfigName(m.region)
		return m.notFound() && isOwnRegion && m.keystone != failed.keystone
	})
}

func unknownLabelError(ref nodeRef) error {
	return fmt.Errorf("its %s label names the %w %q: add that region to the config, or correct the label",
		corev1.LabelTopologyRegion, regions.ErrUnknownRegion, ref.label)
}
