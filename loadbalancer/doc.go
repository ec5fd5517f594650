// Package loadbalancer implements cloudprovider.LoadBalancer on Octavia and
// Neutron-LBaaS, with one balancer in each region that a Service asks for.
//
// Every reconcile works the same way: it reads what a region has, computes what
// the Service wants, and takes the steps between the two. Nothing is written when
// nothing differs, and the process may stop between any two steps. A balancer is
// changed only if it carries the Service's mark, or is shown to be its own.
//
// While [LoadBalancer.Run] is running, the framework's calls only hand a Service over.
// Run then follows the Service and the Nodes by itself, and each region has its own work
// queue, so a slow region or a busy balancer delays no other. Without Run, each call
// does the work itself, and returns when that has ended.
//
// [LoadBalancer.EnsureStandalone] makes balancers that have no Service, such as those of a cluster's API servers.
//
// The annotations are in docs/annotations.md, and README.md follows one reconcile through the code.
package loadbalancer
