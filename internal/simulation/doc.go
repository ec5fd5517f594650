// Package simulation holds only tests. They run the framework's real controllers
// on a fake clock. Nodes and Services come and go, regions fail, slow down or
// are drained, the process dies, and two leaders overlap. After every step they check that
// nothing was harmed and that the conditions are true, and now and then that a healthy region keeps its pace.
//
//	go test ./internal/simulation                               # a quick set
//	go test ./internal/simulation -run Simulation -seeds 1-2000
//	go test ./internal/simulation -run Simulation -seeds 7 -requests
//
// A seed fixes the regions and the random choices. It does not fix IDs or the
// order of goroutines, so a failure may need -count to show again.
package simulation
