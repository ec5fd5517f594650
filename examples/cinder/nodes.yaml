# Each region has its own node plugin, because only a flag can tell the plugin its region.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cinder-node-east, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cinder-node-east}}
  template:
    metadata: {labels: {app: cinder-node-east}}
    spec:
      nodeSelector: {topology.kubernetes.io/region: east}
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      hostNetwork: true # The plugin asks Nova's metadata service which server it runs on.
      containers:
        - name: plugin
          image: registry.k8s.io/provider-os/cinder-csi-plugin:v1.34.0
          command: [/bin/cinder-csi-plugin]
          args:
            - --endpoint=unix://csi/csi.sock
            - --cloud-config=/etc/config/cloud.conf
            - --provide-controller-service=false
            - --additional-topology=topology.kubernetes.io/region=east
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: config, mountPath: /etc/config, readOnly: true}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev, mountPropagation: HostToContainer}
        - name: registrar
          image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.15.0
          args: [--csi-address=/csi/csi.sock, --kubelet-registration-path=/var/lib/kubelet/plugins/cinder.csi.openstack.org/csi.sock]
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
      volumes:
        - {name: config, secret: {secretName: cloud-config}}
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/cinder.csi.openstack.org, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cinder-node-west, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cinder-node-west}}
  template:
    metadata: {labels: {app: cinder-node-west}}
    spec:
      nodeSelector: {topology.kubernetes.io/region: west}
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      hostNetwork: true # The plugin asks Nova's metadata service which server it runs on.
      containers:
        - name: plugin
          image: registry.k8s.io/provider-os/cinder-csi-plugin:v1.34.0
          command: [/bin/cinder-csi-plugin]
          args:
            - --endpoint=unix://csi/csi.sock
            - --cloud-config=/etc/config/cloud.conf
            - --provide-controller-service=false
            - --additional-topology=topology.kubernetes.io/region=west
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: config, mountPath: /etc/config, readOnly: true}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev, mountPropagation: HostToContainer}
        - name: registrar
          image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.15.0
          args: [--csi-address=/csi/csi.sock, --kubelet-registration-path=/var/lib/kubelet/plugins/cinder.csi.openstack.org/csi.sock]
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
      volumes:
        - {name: config, secret: {secretName: cloud-config}}
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/cinder.csi.openstack.org, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
