# Every key that has a field, each with a value of its own.
clouds:
  shop:
    auth:
      auth_url: https://keystone.example/v3
      username: alice
      user_id: 007
      password: "p#w\\d\""
      project_name: shop
      project_id: 1.10
      user_domain_name: people
      user_domain_id: d1
      project_domain_name: projects
      project_domain_id: d2
      trust_id: t1
      application_credential_id: ac1
      application_credential_name: yes
      application_credential_secret: ac-secret
      token: tok
    region_name: RegionOne
    region_alias: home
    interface: internalURL
    cacert: /tls/ca.pem
    cert: /tls/cert.pem
    key: /tls/key.pem
    verify: true
    api_timeout: 2.5
    identity_api_version: 3
    load_balancer_endpoint_override: https://lb.{region_name}.example
    network_interface: admin
    volume_region_name: Storage
