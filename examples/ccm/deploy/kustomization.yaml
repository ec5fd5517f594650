# The names are OCCM's, so applying these replaces it. The config is the key
# cloud.conf of the Secret kube-system/cloud-config.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - daemonset.yaml
images:
  - name: regionstack-ccm
    newName: regionstack-ccm # where you pushed the image
    newTag: latest
