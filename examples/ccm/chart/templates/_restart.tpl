{{/*
A checksum of the settings that the controller takes only when it starts. It is an annotation of
the Pods, so a change of one of those settings rolls them. Logins and all other settings
are left out, because the controller takes them while it runs.
*/}}
{{- define "regionstack.restartChecksum" -}}
{{- $sections := include "regionstack.readSections" . | fromJsonArray }}
{{- $regions := include "regionstack.readRegions" $sections | fromJsonArray }}
{{- $keysByHeader := dict }}
{{- range $sections }}
  {{- $_ := set $keysByHeader (print .name " " .label) .keys }}
{{- end }}
{{- $names := list }}
{{- range $regions }}
  {{- $names = append $names .name }}
{{- end }}

{{- $fixed := dict }}
{{- $hasBalancers := false }}
{{- range $i, $region := $regions }}
  {{- /* What holds in this region: the plain section, and over that the region's own. */}}
  {{- $labels := list "" $region.name }}
  {{- if not $region.name }}
    {{- /* Its name is in a clouds.yaml, so a section with a name that no other region has is its own. */}}
    {{- range $sections }}
      {{- if not (has .label $names) }}
        {{- $labels = append $labels .label }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $settings := dict }}
  {{- range $section := list "instances" "route" "loadbalancer" }}
    {{- range $label := $labels }}
      {{- range $key, $value := get $keysByHeader (print $section " " $label) | default dict }}
        {{- $_ := set $settings $key $value }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $own := dict "is-default" (eq $i 0) "region" $region.keystone "endpoints" (get $region.keys "os-endpoint-type") }}
  {{- range $key := list "provider-id-format" "zone-prefix" "partial-view" "router-id" }}
    {{- $_ := set $own $key (get $settings $key) }}
  {{- end }}
  {{- $_ := set $fixed $region.name $own }}
  {{- if not (has (get $settings "enabled" | lower) (list "false" "no" "off" "0")) }}
    {{- $hasBalancers = true }}
  {{- end }}
{{- end }}
{{- /* The service controller is started only if some region has load balancers on. */}}
{{- list $fixed $hasBalancers | toJson | sha256sum }}
{{- end }}
