clouds:
  capi:
    auth:
      auth_url: https://keystone.example/v3
      application_credential_id: 00123
      application_credential_secret: sample-secret
    regions: [east]
    cacert: /home/me/ca.pem
