{{/* The text of cloud.conf. */}}
{{- define "regionstack.cloudConf" -}}
{{- if .Values.cloudConfigContents }}
  {{- .Values.cloudConfigContents }}
{{- else }}
  {{- $config := .Values.cloudConfig | default dict }}
  {{- include "regionstack.sections" (dict "path" "cloudConfig" "label" "" "sections" $config) }}
  {{- range $class, $keys := $config.loadBalancerClasses }}
    {{- $path := print "cloudConfig.loadBalancerClasses." $class }}
    {{- printf "[LoadBalancerClass %s]\n" (include "regionstack.quote" $class) }}
    {{- include "regionstack.keys" (dict "path" $path "keys" $keys) }}
  {{- end }}
  {{- range $region, $sections := $config.regions }}
    {{- $path := print "cloudConfig.regions." $region }}
    {{- include "regionstack.sections" (dict "path" $path "label" $region "sections" ($sections | default dict)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The sections of one region, or with an empty label those for all. path is the value's name, for errors. */}}
{{- define "regionstack.sections" -}}
{{- range $section := list "global" "instances" "networking" "loadBalancer" "route" "metadata" "blockStorage" }}
  {{- with $keys := get $.sections $section }}
    {{- if $.label }}
      {{- printf "[%s %s]\n" (title $section) (include "regionstack.quote" $.label) }}
    {{- else }}
      {{- printf "[%s]\n" (title $section) }}
    {{- end }}
    {{- include "regionstack.keys" (dict "path" (print $.path "." $section) "keys" $keys) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The lines of one section. A list repeats its key, an empty list empties it, and null is an empty value. */}}
{{- define "regionstack.keys" -}}
{{- range $key, $value := .keys }}
  {{- $items := kindIs "slice" $value | ternary $value (list $value) }}
  {{- range $item := $items }}
    {{- $text := "" }}
    {{- if kindIs "string" $item }}
      {{- $text = $item }}
    {{- else if not (kindIs "invalid" $item) }}
      {{- $text = toJson $item }}{{/* toString would write 1000000 as 1e+06. */}}
    {{- end }}
    {{- if regexMatch `[\r\x00]` $text }}
      {{- fail (printf "%s.%s holds a CR or a NUL, which cloud.conf cannot; remove it" $.path $key) }}
    {{- end }}
    {{- printf "%s = %s\n" $key (include "regionstack.quote" $text) }}
  {{- else }}
    {{- printf "%s\n" $key }}
  {{- end }}
{{- end }}
{{- "\n" }}
{{- end }}

{{/* A text in the quotes of cloud.conf. Helm's own "quote" writes escapes that cloud.conf lacks. */}}
{{- define "regionstack.quote" -}}
"{{ . | replace `\` `\\` | replace `"` `\"` | replace "\n" `\n` | replace "\t" `\t` }}"
{{- end }}
