# Three layers, and a region with values of its own.
clouds:
  shop:
    profile: harbour
    auth:
      username: 0042
      password: not-this-one
      project_name: web
      domain_name: Shops
    verify: true
    cacert: /tls/harbour.pem
    regoin_name: east
  broken:
    auth: [1, 2]
