# Cinder CSI for the regions east and west. docs/volumes.md explains the choices.
# These manifests were checked against Cinder CSI's source, and have not been run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rbac.yaml, controller.yaml, nodes.yaml, classes.yaml]
