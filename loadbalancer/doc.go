// Package loadbalancer implements cloudprovider.LoadBalancer on Octavia and
// Neutron-LBaaS, with one balancer in each region that a Service asks for.
//
// Every call works the same way: it reads what a region has, computes what the
// Service wants, and takes the steps between the two. Nothing is written when
// nothing differs, and the process may stop between any two steps. A balancer
// is changed only if it carries the Service's mark, or is shown to be its own.
//
// No call waits long for OpenStack. While a balancer is busy, EnsureLoadBalancer
// returns an api.RetryError, and the next call goes on from where it is.
//
// The annotations are in docs/annotations.md.
package loadbalancer
