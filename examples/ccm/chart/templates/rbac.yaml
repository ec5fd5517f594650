apiVersion: v1
kind: ServiceAccount
metadata: {{- include "regionstack.metadata" (dict "root" . "name" .Values.serviceAccountName) | nindent 2 }}
---
{{- $metadata := include "regionstack.metadata" (dict "root" . "name" .Values.clusterRoleName "clusterScoped" true) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: ["*"]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch, patch, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch, update]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create]}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # The one right that OCCM's role lacks. It shows where a Service with Local traffic has its Pods.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote .Values.clusterRoleName }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .Values.serviceAccountName }}, namespace: {{ quote .Release.Namespace }}}
