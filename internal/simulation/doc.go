// Package simulation holds only tests. They run the framework's real controllers
// on a fake clock, while Nodes and Services come and go, regions fail and the
// process dies, and check after every step that nothing was harmed.
//
//	go test ./internal/simulation                               # a quick set
//	go test ./internal/simulation -run Simulation -seeds 1-2000
//	go test ./internal/simulation -run Simulation -seeds 7 -requests
//
// A seed fixes the regions and the random choices. It does not fix IDs or the
// order of goroutines, so a failure may need -count to show again.
package simulation
