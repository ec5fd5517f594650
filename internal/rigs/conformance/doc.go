// Package conformance holds one suite of tests that runs against both
// openstacktest and, with the build tag e2e, the real OpenStack of the lab.
// Where the two disagree, the fake is wrong.
package conformance
