# The values of a release of OCCM's chart, with every value of that chart, and our image.
image: {repository: registry.example/regionstack-ccm, tag: v1}
imagePullSecrets: [{name: pull}]
nameOverride: occm
cluster: {name: "007"}
clusterRoleName: ccm-role
serviceAccountName: ccm-account
secret: {enabled: true, create: true, name: ccm-config}
cloudConfig:
  global:
    auth-url: https://keystone.example/v3
    region: east
    username: robot
    password: example
    tenant-id: "0123"
    domain-name: Default
    tls-insecure: true
  networking:
    internal-network-name: nodes
  loadBalancer:
    create-monitor: true
    monitor-delay: 7s
    max-shared-lb: 1000000
    lb-provider: ""
  blockStorage:
    ignore-volume-az: true
  metadata:
  route:
    router-id: r
enabledControllers: ["*", -route]
logVerbosityLevel: 0
controllerExtraArgs: |-
  - --cluster-cidr=10.244.0.0/16
  - --user-agent={{ .Release.Name }}
extraEnv: [{name: OS_CCM_REGIONAL, value: "true"}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
extraInitContainers: [{name: wait, image: registry.example/wait}]
resources: {limits: {memory: 100Mi}}
livenessProbe: {tcpSocket: {port: 10258}}
readinessProbe: {}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
hostAliases: [{ip: 192.0.2.1, hostnames: [keystone.example]}]
nodeSelector: {node-role.kubernetes.io/control-plane: "true"}
tolerations: [{operator: Exists}]
priorityClassName: high
podAnnotations: {example.com/pod: a}
podLabels: {team: b, app: lost}
commonAnnotations: {example.com/all: c}
podSecurityContext: {runAsUser: 2002}
securityContext: {readOnlyRootFilesystem: false}
serviceMonitor: {enabled: true, additionalLabels: {prometheus: main}}
common: {exampleValue: common-chart, global: {}}
