# An authoritative DNS server in every site, for the zone lb.example.org. Change that name here, and
# delegate the zone to the addresses of the Service public-dns. docs/resilient.md explains the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: public-dns
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: public-dns, namespace: public-dns}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: public-dns}
rules:
  - {apiGroups: [""], resources: [services, namespaces], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: public-dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: public-dns}
subjects:
  - {kind: ServiceAccount, name: public-dns, namespace: public-dns}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: public-dns, namespace: public-dns}
data:
  # It answers SERVICE.NAMESPACE.lb.example.org with the Service's status, and refuses other zones.
  # It knows only the Services that have the label public-dns=true.
  Corefile: |
    lb.example.org:1053 {
        errors
        ready :8181
        # These are the names in the delegation. k8s_external would name a Pod's private address.
        template IN NS lb.example.org {
            match ^lb[.]
            answer "lb.example.org. 3600 IN NS ns-east.example.org."
            answer "lb.example.org. 3600 IN NS ns-west.example.org."
            fallthrough
        }
        kubernetes cluster.local {
            noendpoints
            labels public-dns=true
        }
        k8s_external lb.example.org {
            ttl 5
        }
        loadbalance
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: public-dns, namespace: public-dns}
spec:
  replicas: 4
  minReadySeconds: 10
  strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}
  selector: {matchLabels: {app: public-dns}}
  template:
    metadata: {labels: {app: public-dns}}
    spec:
      serviceAccountName: public-dns
      dnsPolicy: Default
      # The Pods of a dead site wait for it, and so are back when it is.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/region
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: public-dns}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: coredns
          image: coredns/coredns:1.12.1
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 2}
          lifecycle: {preStop: {sleep: {seconds: 15}}}
          securityContext:
            runAsUser: 65532
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The image's program has this capability set on its file, and does not start without it.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts: [{name: config, mountPath: /etc/coredns, readOnly: true}]
      volumes: [{name: config, configMap: {name: public-dns}}]
---
apiVersion: v1
kind: Service
metadata:
  name: public-dns
  namespace: public-dns
  annotations:
    loadbalancer.openstack.org/region: "*"
    # The parent zone names these addresses. Resolvers find out for themselves which of them answer.
    loadbalancer.openstack.org/publish: all
    loadbalancer.openstack.org/keep-floatingip: "true"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app: public-dns}
  ports:
    - {name: udp, protocol: UDP, port: 53, targetPort: 1053}
    - {name: tcp, protocol: TCP, port: 53, targetPort: 1053}
