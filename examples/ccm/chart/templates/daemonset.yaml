{{- include "regionstack.check" . }}
{{- if ne (.Values.kind | default "") "Deployment" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "regionstack.metadata" (dict "root" . "name" (include "regionstack.name" .)) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "regionstack.selector" . | nindent 6 }}
  template: {{- include "regionstack.podTemplate" . | trim | nindent 4 }}
{{- end }}
