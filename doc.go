// Package regionstack lets one Kubernetes cluster stand on several OpenStack
// regions, or on several independent OpenStack installations.
//
// [Cloud] is a cloudprovider.Interface for a cloud controller manager. It only
// wires together packages that can each be used alone:
//
//   - providerid: a Node's provider ID as a value
//   - config: the settings, and their loaders
//   - regions: the clients, and lookups across regions
//   - instances: InstancesV2
//   - instances/servergroups: affinity groups for machine controllers
//   - loadbalancer: LoadBalancer, and balancers without a Service
//   - loadbalancer/inventory: listing and sweeping what clusters have made
//   - openstacktest: a fake OpenStack for tests
//
// Importing it registers nothing and reads no environment.
package regionstack
