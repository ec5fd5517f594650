{{- $name := include "regionstack.name" . }}
{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
{{- $selector := include "regionstack.selector" . }}
apiVersion: v1
kind: Service
metadata: {{- include "regionstack.metadata" (dict "root" . "name" $name "labels" (fromYaml $selector)) | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http, port: {{ include "regionstack.port" . }}, protocol: TCP}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "regionstack.metadata" (dict "root" . "name" $name "labels" $monitor.additionalLabels) | nindent 2 }}
spec:
  jobLabel: component
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  endpoints:
    - port: http
      scheme: https
      interval: 30s
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # The controller signs its own certificate.
      tlsConfig: {insecureSkipVerify: true}
      # Our label "service" names an OpenStack service, and the alerts read it. Prometheus would put its own there.
      honorLabels: true
---
# It lets the controller check the token of Prometheus.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "regionstack.metadata" (dict "root" . "name" (printf "system:%s:auth-delegate" $name) "clusterScoped" true) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: {{ include "regionstack.account" . | quote }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- $rule := .Values.prometheusRule | default dict }}
{{- if $rule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "regionstack.metadata" (dict "root" . "name" $name "labels" $rule.additionalLabels) | nindent 2 }}
spec: {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
