{{/*
The names and the selector are those of OCCM's chart. Kubernetes never lets a DaemonSet's
selector change, so any other would keep "helm upgrade" from switching a release.

Templates must also work without this chart's new values: "helm upgrade --reuse-values"
takes the defaults of the chart that was installed before.
*/}}
{{- define "regionstack.name" -}}
{{ .Values.nameOverride | default "openstack-cloud-controller-manager" | trunc 63 | trimSuffix "-" }}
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
