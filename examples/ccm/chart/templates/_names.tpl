{{/*
The names and the selector are those of OCCM's chart. Kubernetes never lets a DaemonSet's
selector change, so any other would keep "helm upgrade" from switching a release.

Templates must also work without this chart's new values: "helm upgrade --reuse-values"
takes the defaults of the chart that was installed before.
*/}}
{{- define "regionstack.name" -}}
{{ include "regionstack.ownName" (list . .Values.nameOverride "openstack-cloud-controller-manager") | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "regionstack.selector" -}}
{{ dict "app" (include "regionstack.name" .) "component" "controllermanager" "release" .Release.Name | toYaml }}
{{- end }}

{{/* The metadata of a resource. Takes root and name, and optionally labels, namespace and clusterScoped. */}}
{{- define "regionstack.metadata" -}}
{{- $labels := dict
  "app.kubernetes.io/name" (include "regionstack.name" .root)
  "app.kubernetes.io/instance" .root.Release.Name
  "app.kubernetes.io/managed-by" .root.Release.Service
  "helm.sh/chart" (printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_") -}}
name: {{ quote .name }}
{{- if not .clusterScoped }}
namespace: {{ quote (.namespace | default .root.Release.Namespace) }}
{{- end }}
labels: {{- mergeOverwrite $labels (.labels | default dict) | toYaml | nindent 2 }}
{{- with .root.Values.commonAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The load-balancer-class of the values, or of a config that the chart writes. It is empty if there is none. */}}
{{- define "regionstack.class" -}}
{{- $class := "" }}
{{- if and .Values.secret.enabled .Values.secret.create }}
  {{- range include "regionstack.readSections" . | fromJsonArray }}
    {{- if eq .name "loadbalancer" }}
      {{- $class = get .keys "load-balancer-class" | default $class }}
    {{- end }}
  {{- end }}
{{- end }}
{{- .Values.loadBalancerClass | default $class }}
{{- end }}

{{/* Takes the root, a name and its default. With a class, the default gets a suffix, since the other controller has that name. */}}
{{- define "regionstack.ownName" -}}
{{- $root := first . }}
{{- $name := index . 1 | default (last .) }}
{{- $class := include "regionstack.class" $root }}
{{- $name }}{{ if and $class (eq $name (last .)) }}-{{ sha256sum $class | trunc 10 }}{{ end }}
{{- end }}

{{- define "regionstack.account" -}}
{{ include "regionstack.ownName" (list . .Values.serviceAccountName "cloud-controller-manager") }}
{{- end }}

{{- define "regionstack.role" -}}
{{ include "regionstack.ownName" (list . .Values.clusterRoleName "system:cloud-controller-manager") }}
{{- end }}

{{/* A Secret of the user's own keeps its name, so two controllers can share it. */}}
{{- define "regionstack.secret" -}}
{{ .Values.secret.create | ternary (include "regionstack.ownName" (list . .Values.secret.name "cloud-config")) .Values.secret.name }}
{{- end }}

{{/* The port that examples/ccm listens on by default. */}}
{{- define "regionstack.port" -}}
{{ if include "regionstack.class" . }}10268{{ else }}10258{{ end }}
{{- end }}
