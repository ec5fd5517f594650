{{/* The Pod template of the DaemonSet or the Deployment. */}}
{{- define "regionstack.podTemplate" -}}
{{- $isScraped := (.Values.serviceMonitor | default dict).enabled }}
{{- $class := include "regionstack.class" . }}
{{- $port := include "regionstack.port" . | atoi }}
{{- $selector := include "regionstack.selector" . }}
{{- $onHost := not (empty (include "regionstack.onHost" .)) }}

{{- $extraArgs := include "regionstack.extraArgs" . | fromJsonArray }}

{{- /* The probes do not depend on OpenStack, since a restart ends no outage. */}}
{{- $probe := dict }}
{{- if not (regexMatch `--(secure-port|bind-address)` (join " " $extraArgs)) }}
  {{- $health := dict "port" $port "scheme" "HTTPS" "path" "/healthz" }}
  {{- if $onHost }}
    {{- $_ := set $health "host" "127.0.0.1" }}
  {{- end }}
  {{- $probe = dict "httpGet" $health "timeoutSeconds" 15 }}
{{- end }}

{{- /* As with OCCM's chart, extraEnv can replace these two. */}}
{{- $env := dict "CLOUD_CONFIG" "/etc/config/cloud.conf" "CLUSTER_NAME" .Values.cluster.name }}
{{- range .Values.extraEnv }}
  {{- $_ := unset $env .name }}
{{- end }}

{{- $podSecurity := dict "runAsUser" 1001 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}

{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- range $i, $file := include "regionstack.hostFiles" . | fromJsonArray }}
  {{- $name := printf "host-file-%d" $i }}
  {{- $volumes = append $volumes (dict "name" $name "hostPath" (dict "path" $file "type" "File")) }}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" $file "readOnly" true) }}
{{- end }}
{{- $annotations := mergeOverwrite dict (.Values.commonAnnotations | default dict) (.Values.podAnnotations | default dict) }}
{{- if .Values.secret.enabled }}
  {{- /* The mount has no subPath, or the kubelet would not pass changes on. */}}
  {{- $volumes = prepend $volumes (dict "name" "cloud-config-volume" "secret" (dict "secretName" (include "regionstack.secret" .))) }}
  {{- $mounts = prepend $mounts (dict "name" "cloud-config-volume" "mountPath" "/etc/config" "readOnly" true) }}
  {{- if .Values.secret.create }}
    {{- $_ := set $annotations "checksum/config" (include "regionstack.restartChecksum" .) }}
  {{- end }}
{{- end }}
metadata:
  labels: {{- merge (fromYaml $selector) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "regionstack.account" . | quote }}
  hostNetwork: {{ $onHost }}
  {{- range $field := list "dnsPolicy" "hostAliases" "imagePullSecrets" "priorityClassName" "tolerations" }}
  {{- with get $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with include "regionstack.scheduling" . | fromYaml }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- with include "regionstack.orDefault" (list .Values "podSecurityContext" $podSecurity) | fromYaml }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $volumes }}
  volumes: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.extraInitContainers }}
  initContainers: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: openstack-cloud-controller-manager
      image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
      {{- with .Values.image.pullPolicy }}
      imagePullPolicy: {{ . }}
      {{- end }}
      args:
        - /bin/openstack-cloud-controller-manager
        - --cloud-provider=openstack
        - --cloud-config=$(CLOUD_CONFIG)
        - --cluster-name=$(CLUSTER_NAME)
        - --use-service-account-credentials=false
        - --bind-address={{ if or $isScraped (not $onHost) }}0.0.0.0{{ else }}127.0.0.1{{ end }}
        {{- if $class }}
        - {{ printf "--load-balancer-class=%s" $class | quote }}
        {{- else }}
        - {{ printf "--controllers=%s" (join "," .Values.enabledControllers) | quote }}
        {{- end }}
        - --v={{ .Values.logVerbosityLevel | default 0 }}
        {{- with $extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      env:
        {{- range $name, $value := $env }}
        - {name: {{ $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $isScraped }}
      ports:
        - {name: http, containerPort: {{ $port }}, {{ if $onHost }}hostPort: {{ $port }}, {{ end }}protocol: TCP}
      {{- end }}
      {{- with $probe }}
      startupProbe: {{- merge (dict "periodSeconds" 5 "failureThreshold" 24) . | toYaml | nindent 8 }}
      {{- end }}
      {{- with .Values.livenessProbe | default $probe }}
      livenessProbe: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.readinessProbe | default $probe }}
      readinessProbe: {{- toYaml . | nindent 8 }}
      {{- end }}
      resources: {{- .Values.resources | default (dict "requests" (dict "cpu" "100m" "memory" "128Mi")) | toYaml | nindent 8 }}
      {{- with include "regionstack.orDefault" (list .Values "securityContext" $security) | fromYaml }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $mounts }}
      volumeMounts: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
