// Package rollout decides what happens next for one Service, in all its regions. It does no
// I/O, reads no clock, and changes none of its inputs.
//
// [Next] takes a [Snapshot] of the cluster, and the [State] that holds the latest result of each
// region. Its [Decision] lists the passes that can start now, and what to write to the Service.
// The caller acts on that, puts each new result into the State, and calls Next again. Next
// derives everything anew each time, so an extra call does no harm.
//
// A pass has one of four tasks. Search looks for what a Service without placed-in has already. Converge is for a region
// that the Service wants. Keep is for one that it no longer wants, and cannot leave yet. Release is for one that it leaves.
//
// Regions work independently, apart from the three rules in order.go.
//
// # A creation
//
// A region without a result is due a pass (tasks.go). That pass creates the balancer, and ends in
// Waiting. The caller says when to repeat it. Once a result has addresses, the balancer is recorded in
// the placement (placement.go), and the region offers its addresses to the status (publish.go).
//
// # A failover
//
// The Snapshot shows a region's Nodes as not Ready, so the region cannot serve (health.go), and its
// address leaves the status (publish.go). That takes no pass and no result. After a restart the
// addresses and the last judgement are read from the Service itself.
//
// # A deletion
//
// Every region of the placement gets the task Release. When all have ended without an
// error, the [Report] shows success, and the caller lets the Service go.
package rollout
