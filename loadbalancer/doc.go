// Package loadbalancer implements cloudprovider.LoadBalancer on Octavia and
// Neutron-LBaaS, with one balancer in each region that a Service asks for.
//
// Every reconcile works the same way: it reads what a region has, computes what
// the Service wants, and takes the steps between the two. Nothing is written when
// nothing differs, and the process may stop between any two steps. A balancer is
// changed only if it carries the Service's mark, or is shown to be its own.
//
// While [LoadBalancer.Run] is running, each region has its own work queue, so a
// slow region or a busy balancer delays no other. A call of the framework then
// waits two seconds at most. If the work takes longer, the call returns an error,
// the work goes on, and the framework is made to call again when it has ended.
// Without Run, the work is done within each call.
//
// The annotations are in docs/annotations.md, and docs/architecture.md follows one reconcile through the code.
package loadbalancer
