// Package instances implements cloudprovider.InstancesV2 for Nodes whose servers
// are in several OpenStack regions.
//
// Kubernetes deletes a Node that is not Ready as soon as it is told that the
// server does not exist. This package says so only after a fresh 404 from Nova
// itself in every region that could hold the server. Whenever it could not see,
// it returns an error, and the Node stays.
//
// There is one exception: a Node that never got a provider ID, and whose name no
// region knows, is absent once it has been not Ready for unregistered-grace.
package instances
