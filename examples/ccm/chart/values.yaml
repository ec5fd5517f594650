# These are the values of OCCM's chart, so the values file of an OCCM release works here.
# Those marked "new" are our additions. docs/install.md is the guide.

# Required. No image is published, so build one and push it.
image:
  repository: ""
  tag: ""
  pullPolicy: "" # New. Empty leaves the choice to Kubernetes.
imagePullSecrets: []

cluster:
  # Part of every balancer's name. Keep the one that you have.
  name: kubernetes

# The config comes from exactly one of three sources: cloudConfig, cloudConfigContents, or a Secret of your own.
#
# Source 1. Each entry is a section of cloud.conf, and holds the keys of docs/config.md.
# Only "regions" and the keys that name networks take a list. A key that is null is left out.
# Put passwords, names and IDs in quotes, or YAML may read them as numbers.
cloudConfig:
  global: {} # The login of the default region.
  networking: {}
  loadBalancer: {}
  route: {}
  metadata: {}
  blockStorage: {} # Only for Cinder CSI, if that shares the Secret.
  instances: {} # New.
  loadBalancerClasses: {} # New. The keys of each class, under "CLASS" or "CLASS@REGION".
  # New. By a region's name: its own login, and the keys in which it differs from the sections above.
  # A region that is listed in cloudConfig.global.regions shares that login, and has no "global" here.
  regions: {}
  #  west:
  #    global: {auth-url: ..., region: RegionOne, application-credential-id: ..., application-credential-secret: ...}
  #    loadBalancer: {floating-network-id: ...}
  #    networking: {}
  #    instances: {}
  #    metadata: {}

# Source 2. The whole text of a cloud.conf.
cloudConfigContents: ""

# Source 3. With create: false, the chart mounts a Secret of your own, which has the key cloud.conf.
# With enabled: false it mounts none, and something else must put the file at /etc/config/cloud.conf.
secret:
  enabled: true
  create: true
  name: cloud-config

# New. Serve only the Services with this spec.loadBalancerClass, beside another cloud controller manager. The release
# then has its own Lease, port (10268) and default names, and enabledControllers does not count.
loadBalancerClass: ""

enabledControllers: [cloud-node, cloud-node-lifecycle, route, service]
logVerbosityLevel: 2
# Further flags: a list, or a text with "- --flag" on each line. Either may hold template actions.
controllerExtraArgs: ""
extraEnv: []
extraInitContainers: []

# The chart itself mounts each file under the Node's /etc/kubernetes/pki that the config names, such as a ca-file.
# It mounts nothing else of the Node.
extraVolumes: []
extraVolumeMounts: []

# Empty means requests of 100m CPU and 128Mi memory.
resources: {}
# Empty means a check of /healthz. There is none if controllerExtraArgs sets --secure-port or --bind-address.
livenessProbe: {}
readinessProbe: {}

# The controller initialises Nodes, so it starts before the pod network and the cluster's DNS can. It uses the Node's.
hostNetwork: true
dnsPolicy: Default
hostAliases: []
priorityClassName: system-node-critical

# New. A DaemonSet has a Pod on each control-plane Node. For a hosted control plane, choose
# Deployment: its replicas run on any Nodes, and in different regions if they can.
kind: DaemonSet
replicas: 2
# With neither a nodeSelector nor a required nodeAffinity, a DaemonSet requires that the label node-role.kubernetes.io/control-plane exists.
nodeSelector: {}
affinity: {} # New.
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node-role.kubernetes.io/etcd, operator: Exists}
  - {key: node.cilium.io/agent-not-ready, operator: Exists}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}

# Yours replaces the default, and null sets none. Empty means the user 1001 and the seccomp profile RuntimeDefault.
podSecurityContext: {}
# Likewise. Empty means a read-only root, no capabilities and no escalation of privileges.
securityContext: {}

podAnnotations: {}
podLabels: {}
commonAnnotations: {}

# These two need the Prometheus Operator. serviceMonitor opens port 10258 on the Node's addresses.
serviceMonitor:
  enabled: false
  additionalLabels: {}
prometheusRule: # New. The rules of alerts.yaml.
  enabled: false
  additionalLabels: {}

# Part of the DaemonSet's selector, so it cannot change later. Empty means openstack-cloud-controller-manager.
nameOverride: ""
clusterRoleName: system:cloud-controller-manager
serviceAccountName: cloud-controller-manager
