package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var (
	errNotConfigured  = placement.ExplainHowToAbandon(errors.New(settings.KeyPlacedIn + " names a region that the config lacks: restore it there"))
	errStillPublished = errors.New("its balancer stays until a region in " + settings.KeyRegion + " is published and can serve: see the Service's conditions")
)

// Report is how the work stands. It can be waiting in one region, and have failed in another.
type Report struct {
	// Status has the addresses to publish. For a dry run of a deletion, it has those that are left.
	Status corev1.LoadBalancerStatus
	// IsWaiting is true while the work in some region has not ended.
	IsWaiting bool
	Err       error
	// Stuck names the balancers that have been pending for too long, or is nil.
	Stuck error
	// StuckIn has their regions.
	StuckIn []string
}

// HasSucceeded reports whether every region matches the goal.
func (r Report) HasSucceeded() bool { return !r.IsWaiting && r.Err == nil }

func (r *round) report() Report {
	report := Report{Status: r.addresses()}
	for _, region := range r.activeRegions() {
		report.IsWaiting = report.IsWaiting || !r.hasEnded(region)
		report.Err = multierr.Append(report.Err, r.errorIn(region))
		if err := r.stuckError(region); err != nil {
			report.Stuck = multierr.Append(report.Stuck, r.named(region, err))
			report.StuckIn = append(report.StuckIn, region)
		}
	}
	switch {
	case !r.isSearching():
		report.Err = multierr.Append(r.goalErr(), report.Err)
	case report.IsWaiting:
		report.Err = nil // Another region may yet have the balancer.
	default:
		report.Err = fmt.Errorf("the Service may have a balancer already, and not every region could be searched (set %s to its region to end the search): %w",
			settings.KeyPlacedIn, report.Err)
	}
	report.Err = multierr.Append(r.HookErr, report.Err)
	if !r.goal.Hooks.AreComplete() { // No pass is made until the hooks have worked.
		report.IsWaiting = r.HookErr == nil
	}
	return report
}

// goalErr returns what is wrong with the Service in all regions.
func (r *round) goalErr() error {
	if r.goal.IsDeletion {
		return nil // Invalid annotations do not block a deletion.
	}
	return r.goal.findings.Err
}

// errorIn returns a region's errors, each with the region's name. It leaves out what is wrong in all regions.
func (r *round) errorIn(region string) error {
	if !r.isConfigured(region) {
		return r.named(region, errNotConfigured)
	}
	last := r.latest(region)
	if last == nil || r.hasNewTask(region) || r.cannotHoldAnything(region) {
		return nil
	}
	all := r.named(region, r.whyNotLeft(region))
	for _, err := range multierr.Errors(last.Err) {
		isOfAllRegions := slices.ContainsFunc(multierr.Errors(r.goal.findings.Err), func(known error) bool { return errors.Is(err, known) })
		if !isOfAllRegions {
			all = multierr.Append(all, err)
		}
	}
	if choosesMembers(last.inputs.task) && last.Pools != nil {
		// No pass is repeated for this. The selection changes when the server has been found.
		all = multierr.Append(all, r.named(region, r.selectNodes(region, false).Outage))
	}
	return all
}

// cannotHoldAnything reports whether a deletion can ignore that a region is down.
// We write to no region before placed-in has it.
func (r *round) cannotHoldAnything(region string) bool {
	_, isPlaced := r.Service.Annotations[settings.KeyPlacedIn]
	if !r.goal.IsDeletion || r.isSearching() || (!isPlaced && !r.place.WasWiped()) {
		return false
	}
	return !r.place.Entry(region).Stored && r.regions[region].last.seenID == ""
}

// whyNotLeft returns an error if the Service keeps a balancer or an address in a region that the user has taken off the list.
func (r *round) whyNotLeft(region string) error {
	if r.taskFor(region) != pass.Keep || !r.place.ListsRegions() {
		return nil
	}
	holdsSomething := r.regions[region].last.State != pass.Absent || r.place.Entry(region).HasServed()
	isAboutToBeLeft := slices.ContainsFunc(r.place.Regions(), func(other string) bool { return r.place.Wants(other) && !r.hasEnded(other) })
	isMovedInOneEdit := r.place.CheckTwoStepMove() != nil
	if !holdsSomething || isAboutToBeLeft || isMovedInOneEdit {
		return nil //nolint:nilerr // The wanted regions report a move in one edit.
	}
	if err := r.place.CheckLeaving(region, r.move()); err != nil {
		return err
	}
	if r.isStillNeeded(region) && r.goal.findings.Err == nil {
		return errStillPublished
	}
	return nil
}

func (r *round) stuckError(region string) error {
	pending := r.regions[region].pending
	if !pending.IsStuck() {
		return nil
	}
	return fmt.Errorf("load balancer %s has been in %s for over 15 minutes, and takes no change until that ends: ask the cloud's operator to repair it",
		pending.ID, pending.Status)
}

// warnings returns all that hold now. The caller sends those that are new as events.
func (r *round) warnings() []findings.Warning {
	all := slices.Clone(r.goal.Hooks.Warnings)
	if !r.goal.IsDeletion {
		all = slices.Concat(r.goal.findings.Warnings, r.unwatchedWarnings())
	}
	add := func(reason, message string) {
		if w := (findings.Warning{Reason: reason, Message: message}); !slices.Contains(all, w) {
			all = append(all, w)
		}
	}
	if len(r.keptDespiteDefault) > 0 && !r.goal.IsDeletion {
		add(findings.SettingIgnored, fmt.Sprintf("the Service stays in %q, so that a change of the config or of a default loses no address: to leave, name its regions in %s",
			r.keptDespiteDefault, settings.KeyRegion))
	}
	if r.trafficCrossesRegions() {
		add(findings.TrafficCrossesRegions, "each Node sends connections to the Pods of all regions, so when a site dies, its Pods' share of the requests to "+
			"every other address fails for about a minute: set spec.trafficDistribution to PreferClose, or externalTrafficPolicy to Local")
	}
	if status := r.addresses(); !r.goal.IsDeletion && cannotBeOneDNSName(status) {
		add(findings.SeveralHostnames, fmt.Sprintf("the status has a hostname beside other entries, and a DNS name can be the alias of only one: "+
			"remove %s and turn %s off so that addresses are published, give all regions the same hostname, or set %s to failover",
			settings.KeyHostname, settings.KeyIngressHostname, settings.KeyPublish))
	}
	for _, name := range slices.Sorted(maps.Keys(r.regions)) {
		if last := r.regions[name].last; last != nil {
			for _, w := range last.Warnings {
				add(w.Reason, r.inRegion(name, w.Message))
			}
		}
		if err := r.named(name, r.stuckError(name)); err != nil {
			add(findings.Stuck, err.Error())
		}
		if id := r.goal.Cluster.ID; id != "" && id == r.Config.ByRegion[name].AdoptCluster {
			add(findings.SettingIgnored, "adopt-cluster is this cluster's own ID, and is ignored: set it to the ID of the earlier cluster, or remove it")
		}
	}
	return all
}

// cannotBeOneDNSName reports whether a status would need a CNAME beside another record.
func cannotBeOneDNSName(status corev1.LoadBalancerStatus) bool {
	return len(status.Ingress) > 1 && slices.ContainsFunc(status.Ingress, func(entry corev1.LoadBalancerIngress) bool { return entry.Hostname != "" })
}

// trafficCrossesRegions reports whether a Service in several regions has nothing that keeps a connection within its site.
func (r *round) trafficCrossesRegions() bool {
	svc := r.goal.Service
	staysClose := HasLocalTraffic(svc) || svc.Spec.TrafficDistribution != nil || strings.EqualFold(svc.Annotations[corev1.AnnotationTopologyMode], "auto")
	return !staysClose && !r.goal.IsDeletion && len(where(r.place.Regions(), r.place.Wants)) > 1
}

// unwatchedWarnings tells the user of settings that need Run, in a program that does not call it.
func (r *round) unwatchedWarnings() []findings.Warning {
	if r.Mode != OneCall || !r.place.HasHome() {
		return nil
	}
	var found findings.Findings
	const text = "%s does not follow the Nodes' health, since the controller manager does not call Run of its load balancers"
	home := r.regions[r.place.Home()].settings
	if isAsked := home.IsSet(settings.KeyPublish) || home.Config.Publish != ""; isAsked && r.dependsOnHealth() {
		found.Warn(findings.SettingIgnored, text, settings.KeyPublish)
	}
	if slices.ContainsFunc(r.place.Regions(), func(region string) bool { return r.regions[region].settings.AsksToDrainNodes() }) {
		found.Warn(findings.SettingIgnored, text, settings.KeyDrainNodes)
	}
	return found.Warnings
}

// named puts the region's name before an error, as package regions does. err may be nil.
func (r *round) named(region string, err error) error {
	if err == nil || region == "" {
		return err
	}
	return fmt.Errorf("region %q: %w", region, err)
}

// inRegion puts the region's name before a message, if the config has several.
func (r *round) inRegion(region, message string) string {
	if !r.hasSeveralRegions() {
		return message
	}
	return fmt.Sprintf("region %q: %s", region, message)
}
