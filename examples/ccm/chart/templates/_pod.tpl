{{/* The flags of controllerExtraArgs, as a JSON list. */}}
{{- define "regionstack.extraArgs" -}}
{{- $extraArgs := list }}
{{- if kindIs "slice" .Values.controllerExtraArgs }}
  {{- range .Values.controllerExtraArgs }}
    {{- $extraArgs = append $extraArgs (tpl . $) }}
  {{- end }}
{{- else if .Values.controllerExtraArgs }}
  {{- $parsed := printf "args:\n%s" (tpl .Values.controllerExtraArgs .) | fromYaml }}
  {{- if or $parsed.Error (and $parsed.args (not (kindIs "slice" $parsed.args))) }}
    {{- fail `controllerExtraArgs is no list; start each line with "- ", as in "- --cluster-cidr=10.244.0.0/16"` }}
  {{- end }}
  {{- $extraArgs = $parsed.args | default list }}
{{- end }}
{{- toJson $extraArgs }}
{{- end }}

{{/*
The files under /etc/kubernetes/pki that the config names, as a JSON list. OCCM's chart mounts that whole
folder, so a config may name a file there. The folder also holds the cluster's keys, so we mount only those files.
*/}}
{{- define "regionstack.hostFiles" -}}
{{- $texts := list }}
{{- if and .Values.secret.enabled .Values.secret.create }}
  {{- $texts = list (include "regionstack.cloudConf" .) }}
{{- else if .Values.secret.enabled }}
  {{- /* This finds nothing under "helm template". */}}
  {{- range (lookup "v1" "Secret" .Release.Namespace .Values.secret.name).data }}
    {{- $texts = append $texts (b64dec .) }}
  {{- end }}
{{- end }}
{{- $files := list }}
{{- range regexFindAll `(?m)^[ \t]*[A-Za-z_-]+[ \t]*[=:][ \t]*["']?/etc/kubernetes/pki/[^\s"';#]+` (join "\n" $texts) -1 }}
  {{- $file := regexFind `/.*` . | clean }}
  {{- $isMounted := false }}
  {{- range $.Values.extraVolumeMounts }}
    {{- $isMounted = or $isMounted (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" $file)) }}
  {{- end }}
  {{- if not $isMounted }}
    {{- $files = append $files $file }}
  {{- end }}
{{- end }}
{{- $files | uniq | sortAlpha | toJson }}
{{- end }}
