{{- include "regionstack.check" . }}
{{- $isScraped := (.Values.serviceMonitor | default dict).enabled }}
{{- $class := include "regionstack.class" . }}
{{- $port := include "regionstack.port" . | atoi }}
{{- $selector := include "regionstack.selector" . }}
{{- /* It is unset after --reuse-values from an older chart of OCCM. */}}
{{- $onHost := or .Values.hostNetwork (kindIs "invalid" .Values.hostNetwork) }}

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
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "regionstack.metadata" (dict "root" . "name" (include "regionstack.name" .)) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "regionstack.account" . | quote }}
      hostNetwork: {{ $onHost }}
      {{- range $field := list "dnsPolicy" "hostAliases" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.extraInitContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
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
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            {{- range $name, $value := $env }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $isScraped }}
          ports:
            - {name: http, containerPort: {{ $port }}, {{ if $onHost }}hostPort: {{ $port }}, {{ end }}protocol: TCP}
          {{- end }}
          {{- with $probe }}
          startupProbe: {{- merge (dict "periodSeconds" 5 "failureThreshold" 24) . | toYaml | nindent 12 }}
          {{- end }}
          {{- with .Values.livenessProbe | default $probe }}
          livenessProbe: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.readinessProbe | default $probe }}
          readinessProbe: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- .Values.resources | default (dict "requests" (dict "cpu" "100m" "memory" "128Mi")) | toYaml | nindent 12 }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
