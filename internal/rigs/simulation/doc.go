// Package simulation holds only tests. They run the framework's real controllers
// on a fake clock. Nodes and Services come, change and go, and regions fail, slow down or are
// drained. The process dies, two leaders overlap, annotations are wiped, creates commit
// late, and another cluster shares a balancer. After every step they check that nothing
// was harmed and that the conditions are true, and now and then that a healthy region keeps its pace.
//
//	go test ./internal/rigs/simulation                               # a quick set
//	go test ./internal/rigs/simulation -run Simulation -seeds 1-2000
//	go test ./internal/rigs/simulation -run Simulation -seeds 7 -requests
//
// A seed fixes the regions and the random choices. It does not fix IDs or the
// order of goroutines, so a failure may need -count to show again.
package simulation
