// Package openstacktest is a stateful fake of OpenStack (Keystone, Nova, Neutron,
// Octavia, Barbican, Glance and Cinder) and of an OpenID Connect provider. It
// speaks real HTTP, in any number of regions and installations.
//
// A test makes a [Cloud], puts servers into a [Region], and gives
// [Cloud.Config] to the code under test. [Region.Fail] injects outages, and
// [Cloud.Requests] tells what was asked.
//
// The fake is as strict as the real services about tokens, projects,
// microversions, filters and paging. A call that it does not know gets 501 and
// fails the test. [Region.Handle] adds such a call, and [Region.Wrap] changes a
// part of one. Everything is safe for concurrent use. A mistake in setting a
// test up, such as an unknown region or server, panics.
//
// README.md in this package's folder lists the calls that the fake serves, and
// where it differs from a real cloud.
package openstacktest
