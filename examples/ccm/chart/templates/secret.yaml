{{- if and .Values.secret.enabled .Values.secret.create }}
apiVersion: v1
kind: Secret
metadata: {{- include "regionstack.metadata" (dict "root" . "name" (include "regionstack.secret" .)) | nindent 2 }}
data:
  cloud.conf: {{ include "regionstack.cloudConf" . | b64enc | quote }}
{{- end }}
