image: {repository: registry.example/provider-os/openstack-cloud-controller-manager, tag: ""}
