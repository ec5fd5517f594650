clouds:
  only:
    auth:
      auth_url: https://keystone.example/v3
      user_id: u1
      password: sample-trustee
      trust_id: t1
    region_name: east
    interface: public
