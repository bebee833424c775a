{{/* What KEDA needs to see the group as the workers do. */}}

{{/* The workers' `kafka` section once `env` has overridden it, as YAML. The consumer's properties are merged into
     `properties`. A value that comes from a Secret or a ConfigMap is its whole entry of `env`, and so a map. */}}
{{- define "inlay.effectiveKafka" -}}
{{- $kafka := include "inlay.kafka" . | fromYaml -}}
{{- $sections := dict "properties" dict "consumer" dict -}}
{{- range $name, $section := $sections -}}
  {{- range $property, $value := get $kafka $name | default dict -}}
    {{- $_ := set $section (replace "_" "." $property) $value -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $sections "aws" ($kafka.aws | default dict) -}}
{{- range .Values.env -}}
  {{- $path := lower .name | splitList "__" -}}
  {{- $value := hasKey . "valueFrom" | ternary . .value -}}
  {{- if and $value (hasPrefix "INLAY__KAFKA__" (upper .name)) -}}
    {{- if eq (len $path) 3 -}}
      {{- $_ := set $kafka (last $path) $value -}}
    {{- else if hasKey $sections (index $path 2) -}}
      {{- $_ := set (get $sections (index $path 2)) (last $path | replace "_" ".") $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $kafka "aws" $sections.aws -}}
{{- set $kafka "properties" (mergeOverwrite $sections.properties $sections.consumer) | toYaml -}}
{{- end -}}

{{/* KEDA runs in a namespace of its own, where a Service's short name means nothing. Takes a list of the root and the brokers. */}}
{{- define "inlay.qualifiedBrokers" -}}
{{- $brokers := list -}}
{{- range join "," (last .) | nospace | splitList "," -}}
  {{- $brokers = append $brokers (regexReplaceAll "^([-_a-zA-Z0-9]+)(:[0-9]+)?$" . (print "${1}." (first $).Release.Namespace ".svc${2}")) -}}
{{- end -}}
{{- join "," $brokers -}}
{{- end -}}

{{/* The first of these brokers that names the host of whoever connects to it, if one does. */}}
{{- define "inlay.loopbackBroker" -}}
{{- $loopback := `(?i)(^|,)([a-z_]+://)?(localhost[.]?|127([.][0-9]+){3}|0[.]0[.]0[.]0|\[::1?\])(:[0-9]+)?(,|$)` -}}
{{- join "," . | nospace | regexFind $loopback | trimAll "," -}}
{{- end -}}

{{/* The scaler's `tls` and `sasl`, and as `refs`, `username` and `podIdentity` what its TriggerAuthentication holds, as YAML. */}}
{{- define "inlay.kedaAuthentication" -}}
{{- $kafka := include "inlay.effectiveKafka" . | fromYaml -}}
{{- $properties := $kafka.properties -}}
{{- $protocol := get $properties "security.protocol" | toString | lower -}}
{{- $found := dict "metadata" dict "refs" list -}}
{{- $own := "; give KEDA a TriggerAuthentication of yours in keda.authenticationRef" -}}
{{- $wanted := dict -}}
{{- if hasPrefix "map[" $protocol -}}
  {{- fail (print "keda: the chart cannot see the value of security.protocol" $own) -}}
{{- end -}}
{{- with $kafka.aws -}}
  {{- if not (kindIs "string" .region) -}}
    {{- fail (print "keda: the chart cannot see the value of kafka.aws.region" $own) -}}
  {{- end -}}
  {{- $_ := set $found "metadata" (dict "sasl" "oauthbearer" "saslTokenProvider" "aws_msk_iam" "awsRegion" .region) -}}
  {{- $_ := set $found "podIdentity" (dict "provider" "aws") -}}
  {{- /* IAM goes over TLS, and needs none of the secrets of SASL. */ -}}
  {{- $protocol = "ssl" -}}
{{- end -}}
{{- if hasSuffix "ssl" $protocol -}}
  {{- $_ := set $found.metadata "tls" "enable" -}}
  {{- $wanted = dict "ca" "ssl.ca" "cert" "ssl.certificate" "key" "ssl.key" "keyPassword" "ssl.key.password" -}}
{{- end -}}
{{- if hasPrefix "sasl" $protocol -}}
  {{- $mechanism := get $properties "sasl.mechanism" | default (get $properties "sasl.mechanisms") | toString | upper -}}
  {{- $known := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" -}}
  {{- $_ := get $known $mechanism | required (print "keda: the chart passes on only PLAIN, SCRAM and MSK's IAM" $own) | set $found.metadata "sasl" -}}
  {{- $wanted = merge $wanted (dict "username" "sasl.username" "password" "sasl.password") -}}
{{- end -}}
{{- range $parameter, $property := $wanted -}}
  {{- $value := coalesce (get $properties $property) (get $properties (print $property ".pem")) (get $properties (print $property ".location")) "" -}}
  {{- $secret := kindIs "map" $value | ternary $value dict | dig "valueFrom" "secretKeyRef" dict -}}
  {{- if regexMatch "^/secrets/[^/]+/[^/]+$" (toString $value) -}}
    {{- $secret = dict "name" (dir $value | base) "key" (base $value) -}}
  {{- end -}}
  {{- if and (eq $parameter "username") $value (not (kindIs "map" $value)) -}}
    {{- $_ := set $found "username" (toString $value) -}}
    {{- $secret = dict "name" (print (include "inlay.name" $) "-keda") "key" "username" -}}
  {{- end -}}
  {{- if $secret -}}
    {{- $_ := set $found "refs" (append $found.refs (dict "parameter" $parameter "name" $secret.name "key" $secret.key)) -}}
  {{- else if or $value (hasPrefix "sasl" $property) -}}
    {{- fail (print "keda: " $property " comes neither from `secrets` nor from a secretKeyRef in `env`; put it there, or" (trimPrefix ";" $own)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $found -}}
{{- end -}}
