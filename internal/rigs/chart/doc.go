// Package chart tests what the Helm chart in examples/ccm/chart renders. The tests
// have the build tag helm, and need helm on the PATH.
package chart
