package openstacktest

import "github.com/regionstack/regionstack/openstacktest/internal/nova"

// Flavor is a Nova flavor. One that is made because a test names it has 1 vCPU,
// 2,048 MiB of RAM and a disk of 20 GiB.
type Flavor struct {
	// ID is filled in if it is empty.
	ID, Name string
	// VCPUs and RAMMiB count against the Quota, and take room on a Host.
	VCPUs, RAMMiB int
	// DiskGiB is the size of the root disk. It may be zero.
	DiskGiB int
	// ExtraSpecs are shown to clients, and change nothing else.
	ExtraSpecs map[string]string
}

// AddFlavor adds a flavor, and returns it with its ID filled in. It panics if
// the flavor lacks a Name, VCPUs or RAMMiB, or if its Name or ID is taken.
// Every region starts with m1.small; to give that another size, delete it first.
func (r *Region) AddFlavor(f Flavor) Flavor {
	defer r.lock()()
	return Flavor(r.nova.AddFlavor(nova.Flavor(f)))
}

// FlavorID returns the ID of a flavor, which is made if the region lacks it.
func (r *Region) FlavorID(name string) string {
	defer r.lock()()
	return r.nova.FlavorID(name)
}

// DeleteFlavor removes a flavor from Nova's flavor API; to a user, one that was
// made private looks the same. Its servers keep its ID and name. It panics if
// there is no such flavor.
func (r *Region) DeleteFlavor(name string) {
	defer r.lock()()
	r.nova.DeleteFlavor(name)
}
