{{- if eq (.Values.kind | default "") "Deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "regionstack.metadata" (dict "root" . "name" (include "regionstack.name" .)) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | default 2 }}
  # A new Pod may need the Node, and the port, of an old one.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {{- include "regionstack.selector" . | nindent 6 }}
  template: {{- include "regionstack.podTemplate" . | trim | nindent 4 }}
{{- end }}
