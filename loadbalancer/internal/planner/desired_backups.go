package planner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// With member-regions: fallback, the Nodes of other regions are backup members. They get connections only while no other member can.

// memberPolicy returns the value of member-regions that holds. If it is empty, the members that exist decide.
func memberPolicy(o *Observed, current currentMembers, found *findings.Findings) config.MemberRegions {
	policy := o.Settings.MemberRegions
	if o.Settings.IsMalformed(settings.KeyMemberRegions) && len(current) > 0 {
		policy = ""
		if len(current.keep(isBackupName)) > 0 {
			policy = config.MembersFallback
		}
	}
	if policy != config.MembersFallback {
		return policy
	}
	isNotTCP := func(p corev1.ServicePort) bool { return lbaas.Transport(p.Protocol) != lbaas.TCP }
	if err := o.Caps.Require(BackupMembers); err != nil {
		found.Warn(findings.SettingIgnored, "%v", err)
		return ""
	}
	if slices.ContainsFunc(o.Service.Spec.Ports, isNotTCP) {
		found.Warn(findings.SettingIgnored, "%s: fallback is ignored, since Octavia gives backup members of UDP and SCTP ports their full share: "+
			"move those ports to a Service of their own", settings.KeyMemberRegions)
		return ""
	}
	return policy
}

func isBackupName(memberName string) bool {
	return strings.HasSuffix(withoutDrainSuffix(memberName), ownership.BackupSuffix)
}

// withRole is for a member without a drain's suffix.
func withRole(m lbaas.Member, isBackup bool) lbaas.Member {
	name, wasBackup := strings.CutSuffix(m.Name, ownership.BackupSuffix)
	m.Name, m.Backup = name, nil
	if isBackup {
		const longestSuffix = ownership.BackupSuffix + ownership.DisabledSuffix + ownership.DrainingSuffix
		m.Name = ownership.Truncate(name, ownership.MaxText-len(longestSuffix)) + ownership.BackupSuffix
	}
	if isBackup || wasBackup { // Octavia 2.0 and Neutron-LBaaS refuse the field.
		m.Backup = new(isBackup)
	}
	return m
}
