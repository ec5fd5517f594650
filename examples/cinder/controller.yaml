apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: cinder.csi.openstack.org}
spec:
  attachRequired: true
  podInfoOnMount: true
  volumeLifecycleModes: [Persistent]
---
# One controller plugin serves all regions. Its two replicas prefer different regions, so that one outlives a site.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cinder-controller, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: cinder-controller}}
  template:
    metadata: {labels: {app: cinder-controller}}
    spec:
      serviceAccountName: cinder-controller
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/region
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: cinder-controller}}
      containers:
        - name: plugin
          image: registry.k8s.io/provider-os/cinder-csi-plugin:v1.34.0
          command: [/bin/cinder-csi-plugin]
          args:
            - --endpoint=unix://csi/csi.sock
            - --cloud-config=/etc/config/cloud.conf
            - --provide-node-service=false
            # The empty name before the comma is the plain [Global], which has the volumes of east.
            - --cloud-name=,west
          volumeMounts: [{name: socket, mountPath: /csi}, {name: config, mountPath: /etc/config, readOnly: true}]
        - name: provisioner
          image: registry.k8s.io/sig-storage/csi-provisioner:v5.3.0
          # With --strict-topology, the plugin hears only of the region of the Pod's Node.
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=3m, --default-fstype=ext4, --strict-topology]
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: attacher
          image: registry.k8s.io/sig-storage/csi-attacher:v4.10.0
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=3m]
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: resizer
          image: registry.k8s.io/sig-storage/csi-resizer:v1.14.0
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=3m, --handle-volume-inuse-error=false]
          volumeMounts: [{name: socket, mountPath: /csi}]
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: config, secret: {secretName: cloud-config}}
