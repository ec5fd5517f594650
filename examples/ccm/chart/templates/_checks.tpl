{{/* Fails, with the value's name, if the values cannot work. values.schema.json checks their types. */}}
{{- define "regionstack.check" -}}
{{- if not .Values.image.repository }}
  {{- fail "image.repository is missing; no image is published, so build one, push it, and give its name" }}
{{- else if regexMatch `(provider-os|k8scloudprovider)/openstack-cloud-controller-manager$` .Values.image.repository }}
  {{- fail "image.repository is OCCM's image; give the one that you have built from regionstack" }}
{{- else if not .Values.image.tag }}
  {{- fail "image.tag is missing; give the tag under which you have pushed the image" }}
{{- end }}

{{- include "regionstack.checkPod" .Values }}

{{- $sources := list }}
{{- if .Values.cloudConfig | default dict | values | compact }}
  {{- $sources = append $sources "cloudConfig" }}
{{- end }}
{{- if .Values.cloudConfigContents }}
  {{- $sources = append $sources "cloudConfigContents" }}
{{- end }}
{{- if not .Values.secret.enabled }}
  {{- $sources = append $sources "secret.enabled: false" }}
{{- else if not .Values.secret.create }}
  {{- $sources = append $sources "secret.create: false" }}
{{- end }}
{{- if not $sources }}
  {{- fail "cloudConfig.global is empty; give it auth-url and a login, or use cloudConfigContents, or secret.create: false with a Secret of your own" }}
{{- else if gt (len $sources) 1 }}
  {{- fail (printf "%s each say where the config comes from; keep only one" (join " and " $sources)) }}
{{- else if hasPrefix "cloudConfig" (first $sources) }}
  {{- include "regionstack.checkRegions" . }}
{{- end }}
{{- end }}

{{/* Takes the values. OCCM's chart has volumes by default, which ours lacks. */}}
{{- define "regionstack.checkPod" -}}
{{- $volumes := list }}
{{- if .secret.enabled }}
  {{- $volumes = list "cloud-config-volume" }}
{{- end }}
{{- range .extraVolumes }}
  {{- $volumes = append $volumes .name }}
{{- end }}
{{- range .extraVolumeMounts }}
  {{- if not (has .name $volumes) }}
    {{- fail (printf "extraVolumeMounts has %q, which extraVolumes lacks; add the volume, or set extraVolumeMounts without it" .name) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "regionstack.checkRegions" -}}
{{- $isText := not (empty .Values.cloudConfigContents) }}
{{- $sections := include "regionstack.readSections" . | fromJsonArray }}
{{- $regions := include "regionstack.readRegions" $sections | fromJsonArray }}
{{- $several := gt (len $regions) 1 }}
{{- if and $isText (not $regions) }}
  {{- fail "cloudConfigContents has no [Global] with a login; give the text of a cloud.conf. A clouds.yaml needs a Secret of your own" }}
{{- else if and (not $isText) (or (not $regions) (first $regions).label) }}
  {{- /* Otherwise the first name in the alphabet would be the default region, and a new one could take its place. */}}
  {{- fail "cloudConfig.global is empty; give it auth-url and the login of the default region" }}
{{- end }}

{{- $names := list }}
{{- range $region := $regions }}
  {{- $value := "cloudConfig.global" }}
  {{- if $isText }}
    {{- $value = printf "cloudConfigContents: [Global%s]" (empty $region.label | ternary "" (printf " %q" $region.label)) }}
  {{- else if $region.label }}
    {{- $value = printf "cloudConfig.regions.%s.global" $region.label }}
    {{- if hasKey $region.keys "region-alias" }}
      {{- fail (printf "%s has region-alias; remove it, since the key under cloudConfig.regions is the region's name" $value) }}
    {{- end }}
  {{- end }}
  {{- if not (include "regionstack.usesClouds" $region.keys) }}
    {{- include "regionstack.checkLogin" (dict "value" $value "keys" $region.keys) }}
    {{- if and $several (not $region.keystone) }}
      {{- fail (printf "%s has no region; with several regions, each must name its region in Keystone's catalog" $value) }}
    {{- end }}
  {{- end }}
  {{- if and $region.name (has $region.name $names) }}
    {{- fail (printf "%s: two regions are named %q; give one of them another name" $value $region.name) }}
  {{- end }}
  {{- $names = append $names $region.name }}
{{- end }}

{{- /* The name of a region that comes from a clouds.yaml is not known here. */}}
{{- $namesAreKnown := or (first $names) (not (include "regionstack.usesClouds" (first $regions).keys)) }}
{{- range $name, $_ := (.Values.cloudConfig | default dict).regions }}
  {{- if and $namesAreKnown (not (has $name $names)) }}
    {{- fail (printf "cloudConfig.regions.%s has no login; give it one under global, or list it in cloudConfig.global.regions" $name) }}
  {{- end }}
{{- end }}
{{- range $sections }}
  {{- $isOverride := and .label (has .name (list "instances" "networking" "loadbalancer" "route" "metadata")) }}
  {{- if and $isOverride $namesAreKnown (not (has .label $names)) }}
    {{- fail (printf "cloudConfigContents has a section for the region %q, which has no login; add [Global %[1]q], or list it in regions" .label) }}
  {{- end }}
  {{- $isClassOfARegion := and $several (eq .name "loadbalancerclass") (contains "@" .label) }}
  {{- if and $isClassOfARegion $namesAreKnown (not (has (splitList "@" .label | last) $names)) }}
    {{- $value := $isText | ternary "cloudConfigContents" "cloudConfig.loadBalancerClasses" }}
    {{- fail (printf "%s has the class %q, but no region has the name after its @; use one of %s" $value .label (join ", " $names)) }}
  {{- end }}
  {{- if and $several (eq .name "route") (get .keys "router-id") }}
    {{- $value := $isText | ternary "cloudConfigContents: [Route] router-id" "cloudConfig.route.router-id" }}
    {{- fail (printf "%s cannot work with several regions; remove it, and have the CNI route pods" $value) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes the keys of a [Global], and the name of the value that they come from. */}}
{{- define "regionstack.checkLogin" -}}
{{- $hasUser := pick .keys "username" "user-id" "trustee-id" | values | compact }}
{{- $hasPassword := pick .keys "password" "trustee-password" | values | compact }}
{{- $namesCredential := pick .keys "application-credential-id" "application-credential-name" | values | compact }}
{{- $hasCredential := and $namesCredential (get .keys "application-credential-secret") }}
{{- $hasOtherLogin := pick .keys "token" "oidc-auth-type" | values | compact }}
{{- if not (get .keys "auth-url") }}
  {{- fail (printf "%s has no auth-url; give Keystone's URL" .value) }}
{{- else if not (or (and $hasUser $hasPassword) $hasCredential $hasOtherLogin) }}
  {{- fail (printf "%s has no login; give application-credential-id and application-credential-secret, or username and password" .value) }}
{{- end }}
{{- end }}
