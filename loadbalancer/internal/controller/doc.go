// Package controller carries out what package rollout decides. It watches Kubernetes, runs the
// passes, and holds the only code that writes to a Service.
//
// There are two ways to drive a Service, and both use the steps in steps.go:
//
//   - While Run runs, the framework's calls only enrol the Service, and the loop does the work.
//   - Otherwise each call does the work itself, and returns when that has ended (direct.go).
//
// # The loop
//
// Whatever happens, the Service's UID is put in one queue. Its sync then looks at the present state, and
// not at what has happened:
//
//	Services, Nodes, endpoints, config, timers ──> sync ──> rollout.Next ──> annotations, status, events
//	                                                 ^            │ passes
//	                                                 └─ results ──┴─> one queue for each region
//
// loop.go has the triggers, and sync_queue.go has the sync. A sync makes only one kind of request at once: it takes a region's
// address out of the status. Every other request waits in a second queue with few workers, so it cannot hold up a failover.
//
// Each file uses only files that come before it in this order: workers, kube, events, view, service, shared,
// steps, poller, direct, region_queue, hooks, sync_queue, region_watch, node_watch, endpoints, loop, controller.
package controller
