# This class names no Secret, so its volumes are in the plain [Global], like those from before the second region.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cinder-east}
provisioner: cinder.csi.openstack.org
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
allowedTopologies:
  - matchLabelExpressions: [{key: topology.kubernetes.io/region, values: [east]}]
---
# It holds no credential, only the name of a section [Global "name"].
apiVersion: v1
kind: Secret
metadata: {name: cinder-west, namespace: kube-system}
stringData: {cloud: west}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cinder-west}
provisioner: cinder.csi.openstack.org
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
allowedTopologies:
  - matchLabelExpressions: [{key: topology.kubernetes.io/region, values: [west]}]
parameters:
  csi.storage.k8s.io/provisioner-secret-name: cinder-west
  csi.storage.k8s.io/provisioner-secret-namespace: kube-system
  csi.storage.k8s.io/controller-publish-secret-name: cinder-west
  csi.storage.k8s.io/controller-publish-secret-namespace: kube-system
  csi.storage.k8s.io/controller-expand-secret-name: cinder-west
  csi.storage.k8s.io/controller-expand-secret-namespace: kube-system
