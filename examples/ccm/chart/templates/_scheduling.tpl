{{/* The result is not empty if the Pods use the Node's network. hostNetwork is unset after --reuse-values from an older chart of OCCM. */}}
{{- define "regionstack.onHost" -}}
{{- if or .Values.hostNetwork (kindIs "invalid" .Values.hostNetwork) }}yes{{ end }}
{{- end }}

{{/*
Takes the values, a key and its default, and returns YAML. Helm would merge a map in values.yaml with the
user's, so such defaults are in the templates. They apply while the value is empty. With null there is none.
*/}}
{{- define "regionstack.orDefault" -}}
{{- $given := get (first .) (index . 1) }}
{{- if kindIs "map" $given }}
  {{- $given | default (last .) | toYaml }}
{{- end }}
{{- end }}

{{/* The fields of the Pod that choose its Nodes, as YAML. */}}
{{- define "regionstack.scheduling" -}}
{{- $isDeployment := eq (.Values.kind | default "") "Deployment" }}
{{- $ownPods := dict "matchLabels" (include "regionstack.selector" . | fromYaml) }}
{{- $fields := dict }}

{{- $nodeSelector := dict }}
{{- range $label, $value := .Values.nodeSelector }}
  {{- if kindIs "string" $value }}
    {{- $_ := set $nodeSelector $label $value }}
  {{- end }}
{{- end }}
{{- with $nodeSelector }}
  {{- $_ := set $fields "nodeSelector" . }}
{{- end }}

{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict }}
{{- $antiAffinity := $affinity.podAntiAffinity | default dict }}
{{- $choosesNoNodes := and (kindIs "map" .Values.nodeSelector) (empty .Values.nodeSelector) (not (get $nodeAffinity $required)) }}
{{- if and $choosesNoNodes (not $isDeployment) }}
  {{- /* kubeadm leaves the label empty, and RKE2 and k3s set it to "true". */}}
  {{- $term := dict "matchExpressions" (list (dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists")) }}
  {{- $_ := set $affinity "nodeAffinity" (set $nodeAffinity $required (dict "nodeSelectorTerms" (list $term))) }}
{{- end }}
{{- if and $isDeployment (include "regionstack.onHost" .) (not (get $antiAffinity $required)) }}
  {{- /* Two Pods on one Node would need the same port. */}}
  {{- $term := dict "labelSelector" $ownPods "topologyKey" "kubernetes.io/hostname" }}
  {{- $_ := set $affinity "podAntiAffinity" (set $antiAffinity $required (list $term)) }}
{{- end }}
{{- with $affinity }}
  {{- $_ := set $fields "affinity" . }}
{{- end }}

{{- if $isDeployment }}
  {{- /* It cannot be required: a Node gets its region's label from these very Pods. */}}
  {{- $spread := dict "labelSelector" $ownPods "topologyKey" "topology.kubernetes.io/region" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
  {{- $_ := set $fields "topologySpreadConstraints" (list $spread) }}
{{- end }}
{{- toYaml $fields }}
{{- end }}
