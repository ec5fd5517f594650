// Package e2e tests the built examples/ccm from outside, against the lab's real
// OpenStack and Kubernetes API server. The tests have the build tag e2e; the
// script run, in this folder, starts a lab for them.
//
// They share one cluster and cause outages, so none of them is parallel.
package e2e
