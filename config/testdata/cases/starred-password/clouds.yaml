clouds:
  shop:
    auth:
      password: *sample99
