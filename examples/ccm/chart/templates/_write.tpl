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

{{/* The lines of one section. A list repeats its key, and an empty list empties it. A key that is null is left out. */}}
{{- define "regionstack.keys" -}}
{{- range $key, $value := .keys }}
  {{- $path := print $.path "." $key }}
  {{- if kindIs "slice" $value }}
    {{- if not (regexMatch `(?i)^(regions|(public|internal|exclude)-network-name)$` $key) }}
      {{- fail (printf "%s cannot be a list; write one text, with commas if the key takes several items" $path) }}
    {{- end }}
    {{- range $value }}
      {{- include "regionstack.line" (dict "path" $path "key" $key "value" .) }}
    {{- else }}
      {{- printf "%s\n" $key }}
    {{- end }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- include "regionstack.line" (dict "path" $path "key" $key "value" $value) }}
  {{- end }}
{{- end }}
{{- "\n" }}
{{- end }}

{{- define "regionstack.line" -}}
{{- /* toString would write 1000000 as 1e+06. */}}
{{- $text := kindIs "string" .value | ternary .value (toJson .value) }}
{{- $isDuration := regexMatch `(?i)-(timeout|delay|grace|period)$` .key }}
{{- if regexMatch `[\r\x00]` $text }}
  {{- fail (printf "%s holds a CR or a NUL, which cloud.conf cannot; remove it" .path) }}
{{- else if and $isDuration (regexMatch `^[1-9][0-9.]*$` $text) }}
  {{- fail (printf "%s has no unit; write it as in %ss" .path $text) }}
{{- end }}
{{- printf "%s = %s\n" .key (include "regionstack.quote" $text) }}
{{- end }}

{{/* A text in the quotes of cloud.conf. Helm's own "quote" writes escapes that cloud.conf lacks. */}}
{{- define "regionstack.quote" -}}
"{{ . | replace `\` `\\` | replace `"` `\"` | replace "\n" `\n` | replace "\t" `\t` }}"
{{- end }}
