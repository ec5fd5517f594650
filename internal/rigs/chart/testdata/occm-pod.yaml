# The Pod that occm.yaml asks for.
serviceAccountName: ccm-account
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
hostAliases: [{ip: 192.0.2.1, hostnames: [keystone.example]}]
imagePullSecrets: [{name: pull}]
nodeSelector: {node-role.kubernetes.io/control-plane: "true"}
priorityClassName: high
tolerations: [{operator: Exists}]
securityContext: {runAsUser: 2002}
volumes:
  - {name: cloud-config-volume, secret: {secretName: ccm-config}}
  - {name: ca, configMap: {name: ca}}
initContainers: [{name: wait, image: registry.example/wait}]
containers:
  - name: openstack-cloud-controller-manager
    image: registry.example/regionstack-ccm:v1
    args:
      - /bin/openstack-cloud-controller-manager
      - --cloud-provider=openstack
      - --cloud-config=$(CLOUD_CONFIG)
      - --cluster-name=$(CLUSTER_NAME)
      - --use-service-account-credentials=false
      - --bind-address=0.0.0.0
      - --controllers=*,-route
      - --v=0
      - --cluster-cidr=10.244.0.0/16
      - --user-agent=ccm
    env:
      - {name: CLOUD_CONFIG, value: /etc/config/cloud.conf}
      - {name: CLUSTER_NAME, value: "007"}
      - {name: OS_CCM_REGIONAL, value: "true"}
    ports: [{name: http, containerPort: 10258, hostPort: 10258, protocol: TCP}]
    startupProbe:
      httpGet: &health {host: 127.0.0.1, port: 10258, scheme: HTTPS, path: /healthz}
      timeoutSeconds: 15
      periodSeconds: 5
      failureThreshold: 24
    livenessProbe: {tcpSocket: {port: 10258}}
    readinessProbe: {httpGet: *health, timeoutSeconds: 15}
    resources: {limits: {memory: 100Mi}}
    securityContext: {readOnlyRootFilesystem: false}
    volumeMounts:
      - {name: cloud-config-volume, mountPath: /etc/config, readOnly: true}
      - {name: ca, mountPath: /ca}
