package octavia

import (
	"net/netip"
	"slices"
)

// The API stores a write at once. The provider then applies it, and says only through the statuses how that went.

// outcomeOfCreate returns a new balancer as the provider leaves it.
func (d *draft) outcomeOfCreate(t *tree) *tree {
	result := t.editableCopy().withStatus(statusActive)
	if d.failedCreates > 0 || d.mixesFamiliesAndRanges(t) {
		d.failedCreates = max(0, d.failedCreates-1)
		result.Status, result.createFailed = statusError, true
	}
	if t.Provider == ovnProvider {
		d.createOnOVN(result)
	}
	return result
}

// mixesFamiliesAndRanges reports whether Octavia 2.26 would fail over source ranges on a dual-stack balancer.
func (d *draft) mixesFamiliesAndRanges(t *tree) bool {
	isDualStack := slices.ContainsFunc(t.AdditionalVIPs, func(a netip.Addr) bool { return a.Is4() != t.VIP.Is4() })
	hasRanges := slices.ContainsFunc(t.Listeners, func(l Listener) bool { return len(l.AllowedCIDRs) > 0 })
	return d.minor == additionalVIPsSince && isDualStack && hasRanges
}

// outcome returns a balancer as the provider leaves it after a write to parts of one kind.
// meanwhile still has the parts that the write deletes, and next does not.
func (d *draft) outcome(kind partKind, meanwhile, next *tree) *tree {
	fails := kind != balancerKind && d.failedChanges > 0
	if fails {
		d.failedChanges--
		next = meanwhile
	}
	result := next.editableCopy()
	for p := range result.parts {
		switch {
		case d.statuses[p.id()] == "":
		case fails && p.kind == kind:
			p.setStatus(statusError)
		default:
			p.setStatus(statusActive)
		}
	}
	if result.Provider == ovnProvider && !fails {
		d.changeOnOVN(kind, d.owners[result.ID].tree, result)
	}
	return result
}
