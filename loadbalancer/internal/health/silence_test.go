package health_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
)

func TestSilence(t *testing.T) {
	now := time.Unix(1e9, 0)
	// The first letter of a Node's name is its region.
	renewed := func(node string, secondsAgo int) health.Lease {
		return health.Lease{Node: node, Region: node[:1], Duration: 40 * time.Second, SeenAt: now.Add(-time.Duration(secondsAgo) * time.Second), IsRenewed: true}
	}
	long, firstSeen := renewed("w1", 20), renewed("e1", 1)
	long.Duration, firstSeen.IsRenewed = 2*time.Minute, false
	for name, test := range map[string]struct {
		leases          []health.Lease
		answers         string
		wasSilent, want bool
	}{
		"all three hold":                     {leases: []health.Lease{renewed("w1", 12), renewed("w2", 20), renewed("e1", 1)}, answers: "e1", want: true},
		"one Lease is not overdue":           {leases: []health.Lease{renewed("w1", 11), renewed("w2", 20), renewed("e1", 1)}, answers: "e1"},
		"a longer Lease":                     {leases: []health.Lease{long, renewed("e1", 1)}, answers: "e1"},
		"one Node answers":                   {leases: []health.Lease{renewed("w1", 12), renewed("w2", 20), renewed("e1", 1)}, answers: "e1 w2"},
		"no witness answers":                 {leases: []health.Lease{renewed("w1", 12), renewed("e1", 1)}},
		"no witness has renewed of late":     {leases: []health.Lease{renewed("w1", 12), renewed("e1", 12)}, answers: "e1"},
		"no witness was seen to renew":       {leases: []health.Lease{renewed("w1", 12), firstSeen}, answers: "e1"},
		"it stays silent without a witness":  {leases: []health.Lease{renewed("w1", 30), renewed("e1", 12)}, answers: "e1", wasSilent: true, want: true},
		"an answer ends it":                  {leases: []health.Lease{renewed("w1", 30), renewed("e1", 1)}, answers: "e1 w1", wasSilent: true},
		"Nodes that died long ago come last": {leases: []health.Lease{renewed("w1", 900), renewed("w2", 900), renewed("w3", 900), renewed("w4", 13), renewed("e1", 1)}, answers: "e1 w4"},
	} {
		suspicions, _ := health.Suspect(test.leases, now)
		answers := func(node string) bool { return strings.Contains(test.answers, node) }
		isSilent := slices.ContainsFunc(suspicions, func(s health.Suspicion) bool { return s.Region == "w" && s.IsSilent(answers, test.wasSilent) })
		assert.Equal(t, test.want, isSilent, name)
	}
}

func TestExternalCheck(t *testing.T) {
	const ok, fails, unknown = health.Reachable, health.Unreachable, health.NoVerdict
	for _, test := range []struct {
		verdicts []health.Verdict
		want     health.Verdict
	}{
		{[]health.Verdict{fails, fails}, unknown},
		{[]health.Verdict{ok, fails, fails}, ok},
		{[]health.Verdict{ok, fails, fails, fails}, fails},
		{[]health.Verdict{ok, fails, fails, unknown, fails}, ok},
		{[]health.Verdict{fails, fails, fails, unknown}, fails},
		{[]health.Verdict{fails, fails, fails, ok}, ok},
	} {
		var check health.ExternalCheck
		for _, v := range test.verdicts {
			check = check.After(v)
		}
		assert.Equal(t, test.want, check.Result, test.verdicts)
	}
}
