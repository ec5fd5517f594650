apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openstack-cloud-controller-manager
  namespace: kube-system
  labels: {k8s-app: openstack-cloud-controller-manager}
spec:
  selector:
    matchLabels: {k8s-app: openstack-cloud-controller-manager}
  template:
    metadata:
      labels: {k8s-app: openstack-cloud-controller-manager}
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-node-critical
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # kubeadm leaves the label empty, and RKE2 and k3s set it to "true".
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      # It runs before any Node is initialised, and so before the pod network and the cluster's DNS.
      hostNetwork: true
      dnsPolicy: Default
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        - {key: node-role.kubernetes.io/etcd, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsUser: 1001
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: openstack-cloud-controller-manager
          image: regionstack-ccm
          args:
            - /bin/openstack-cloud-controller-manager
            - --cloud-provider=openstack
            - --cloud-config=/etc/config/cloud.conf
            - --cluster-name=kubernetes # Part of every balancer's name: keep the one that you have.
            - --use-service-account-credentials=false
            - --bind-address=127.0.0.1
            - --v=1
          # The probes do not depend on OpenStack: a restart mends no outage.
          startupProbe:
            httpGet: &health {host: 127.0.0.1, port: 10258, scheme: HTTPS, path: /healthz}
            periodSeconds: 5
            failureThreshold: 24
          livenessProbe: {httpGet: *health, timeoutSeconds: 15}
          readinessProbe: {httpGet: *health, timeoutSeconds: 15}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath, or the kubelet would not pass changes on.
            - {name: cloud-config-volume, mountPath: /etc/config, readOnly: true}
      volumes:
        - name: cloud-config-volume
          secret: {secretName: cloud-config}
