image: {repository: registry.example/regionstack-ccm, tag: v1}
prometheusRule: {enabled: true, additionalLabels: {prometheus: main}}
cloudConfig:
  global: {auth-url: "https://keystone.example", region: east, regions: [north], token: t}
  instances: {provider-id-format: regional}
  networking: {public-network-name: [a, b]}
  loadBalancer: {publish: healthy}
  loadBalancerClasses:
    office: {floating-subnet: "office-*"}
    office@west: {subnet-id: s}
  regions:
    north:
      loadBalancer: {drain: true}
    west:
      global: {auth-url: "https://west.example", region: RegionOne, application-credential-id: a, application-credential-secret: s}
      networking: {public-network-name: []}
      instances: {zone-prefix: w-}
