clouds:
  shop:
    auth:
      password: 'sample #1 {region_name}'
