{{- $flags := include "regionstack.extraArgs" . | fromJsonArray | join " " }}
{{- $account := include "regionstack.account" . }}
{{- $role := include "regionstack.role" . }}
{{- $movesLease := contains "--leader-elect-resource-namespace" $flags }}
{{- $usesAccounts := regexMatch `--use-service-account-credentials(=(?i:true|t|1))?( |$)` $flags -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "regionstack.metadata" (dict "root" . "name" $account) | nindent 2 }}
---
{{- $metadata := include "regionstack.metadata" (dict "root" . "name" $role "clusterScoped" true) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  {{- if include "regionstack.class" . }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  {{- else }}
  # The node controllers initialise, label, taint and remove Nodes, and set their addresses and conditions.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, update, delete]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch]}
  {{- end }}
  - {apiGroups: [""], resources: [services], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # This shows where a Service with Local traffic has its Pods.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  {{- if $movesLease }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
---
{{- $nodeLeases := print $role ":node-leases" }}
{{- $metadata = include "regionstack.metadata" (dict "root" . "name" $nodeLeases "namespace" "kube-node-lease") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  # These show that a site is dead before its Nodes are NotReady.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $nodeLeases }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
---
{{- /* These rights are needed in kube-system, whatever the release's namespace is. */}}
{{- $metadata = include "regionstack.metadata" (dict "root" . "name" $role "namespace" "kube-system") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  {{- if not $movesLease }}
  # The replicas elect their leader.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  {{- end }}
  # The HTTPS port checks its clients' certificates with this.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
  {{- if $usesAccounts }}
  # With --use-service-account-credentials, each of the controllers works under an account of its own.
  {{- $accounts := "[cloud-controller-manager, node-controller, route-controller, service-controller]" }}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: {{ $accounts }}, verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: {{ $accounts }}, verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
