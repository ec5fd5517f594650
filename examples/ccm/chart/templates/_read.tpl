{{/*
The chart reads the finished cloud.conf back, so that its checks and its checksum
work in the same way for cloudConfig and for cloudConfigContents.

The result is JSON: the sections in the order of the file, each with its name, label and keys.
Names and keys are in lower case. Escapes stay as they are, since no check depends on them.
*/}}
{{- define "regionstack.readSections" -}}
{{- $sections := list }}
{{- $byHeader := dict }}
{{- $keys := dict }}
{{- range $line := splitList "\n" (include "regionstack.cloudConf" . | trimPrefix "\ufeff") }}
  {{- $line = trim $line }}
  {{- $word := regexFind `[A-Za-z][\w-]*` $line | lower }}
  {{- if hasPrefix "[" $line }}
    {{- $label := regexFind `^[^\]"]*"[^"]*` $line | splitList `"` | last }}
    {{- $header := print $word " " $label }}
    {{- if not (hasKey $byHeader $header) }}
      {{- $_ := set $byHeader $header dict }}
      {{- $sections = append $sections (dict "name" $word "label" $label "keys" (get $byHeader $header)) }}
    {{- end }}
    {{- $keys = get $byHeader $header }}
  {{- else if regexMatch `^[A-Za-z]` $line }}
    {{- $value := "true" }}
    {{- if regexMatch `^[\w-]+\s*=` $line }}
      {{- $withoutComment := (splitn "=" 2 $line)._1 | regexFind `^(?:"(?:\\.|[^"\\])*"|[^"#;])*` }}
      {{- $value = $withoutComment | trim | trimAll `"` }}
    {{- end }}
    {{- if eq $word "regions" }}
      {{- $value = ternary (print (get $keys $word) "," $value) "" (contains "=" $line) }}
    {{- end }}
    {{- $_ := set $keys $word $value }}
  {{- end }}
{{- end }}
{{- toJson $sections }}
{{- end }}

{{/*
Takes the sections, and returns the regions as JSON, with the default one first. Each has its name, its
Keystone region, and the label and keys of its [Global]. The rules are those of "Names" in docs/config.md.
*/}}
{{- define "regionstack.readRegions" -}}
{{- $logins := list }}
{{- range . }}
  {{- if and (eq .name "global") .label }}
    {{- $logins = append $logins . }}
  {{- else if and (eq .name "global") (values .keys | compact) }}
    {{- $logins = prepend $logins . }}
  {{- end }}
{{- end }}
{{- $regions := list }}
{{- range $login := $logins }}
  {{- $listed := regexSplit `\s*,\s*` (get $login.keys "regions") -1 }}
  {{- $inKeystone := prepend $listed (get $login.keys "region") | compact | uniq | default (list "") }}
  {{- range $i, $keystone := $inKeystone }}
    {{- $name := list $login.label $keystone | compact | join "-" }}
    {{- if eq $i 0 }}
      {{- $name = get $login.keys "region-alias" | default $login.label | default $keystone }}
    {{- end }}
    {{- $regions = append $regions (dict "name" $name "keystone" $keystone "label" $login.label "keys" $login.keys) }}
  {{- end }}
{{- end }}
{{- toJson $regions }}
{{- end }}

{{/* Takes the keys of a [Global]. The result is not empty if the section takes keys from a clouds.yaml. */}}
{{- define "regionstack.usesClouds" -}}
{{- if or (get . "cloud") (has (get . "use-clouds" | lower) (list "true" "yes" "on" "1")) }}yes{{ end }}
{{- end }}
