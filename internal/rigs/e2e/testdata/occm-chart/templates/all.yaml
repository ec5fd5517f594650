apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager}
---
apiVersion: v1
kind: Secret
metadata: {name: cloud-config}
data: {cloud.conf: {{ b64enc "[Global]" }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:cloud-controller-manager"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:cloud-controller-manager"}
subjects:
  - {kind: ServiceAccount, name: cloud-controller-manager, namespace: {{ .Release.Namespace }}}
---
{{- $selector := printf "{component: controllermanager, app: %s, release: %s}" .Chart.Name .Release.Name }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Chart.Name }}}
spec:
  selector: {matchLabels: {{ $selector }}}
  template:
    metadata: {labels: {{ $selector }}}
    spec:
      serviceAccountName: cloud-controller-manager
      containers:
        - {name: {{ .Chart.Name }}, image: {{ .Values.image.repository }}}
