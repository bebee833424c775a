{{/* What the chart reads from inlay's configuration. */}}

{{/* The text of config.yaml. Empty with an existing ConfigMap. */}}
{{- define "inlay.ownConfig" -}}
{{- if not .Values.existingConfigMap -}}
{{- $config := .Values.config | default (.Files.Get "files/example.yaml") -}}
{{- kindIs "string" $config | ternary $config (toYaml $config) -}}
{{- else if .Values.config -}}
{{- fail "existingConfigMap: it takes the place of `config`; remove one of the two" -}}
{{- end -}}
{{- end -}}

{{/* The text of shared.yaml, if there is one. */}}
{{- define "inlay.sharedConfig" -}}
{{- with .Values.sharedConfig -}}
{{- if not $.Values.config -}}
{{- fail "sharedConfig: it needs a `config` to go with it; set that too" -}}
{{- end -}}
{{- $text := kindIs "string" . | ternary . (toYaml .) -}}
{{- with (fromYaml $text).Error -}}
{{- fail (print "sharedConfig: " . "; give the contents of a file, as with --set-file sharedConfig=connections.yaml") -}}
{{- end -}}
{{- $text -}}
{{- end -}}
{{- end -}}

{{/* Both files as one, for the chart to read. The pods get each as it was written, since Helm reformats numbers. */}}
{{- define "inlay.config" -}}
{{- with include "inlay.sharedConfig" . -}}
{{- mergeOverwrite (fromYaml .) (include "inlay.ownConfig" $ | fromYaml) | toYaml -}}
{{- else -}}
{{- include "inlay.ownConfig" . -}}
{{- end -}}
{{- end -}}

{{/* A ConfigMap's contents: the configuration and the schema's files. A key cannot hold a slash, so the pod's volume puts those back. */}}
{{- define "inlay.configMapData" -}}
{{- $contents := dict "data" (dict "config.yaml" (include "inlay.ownConfig" .)) -}}
{{- with include "inlay.sharedConfig" . -}}
  {{- $_ := set $contents.data "shared.yaml" . -}}
{{- end -}}
{{- range $path, $file := .Values.schemaFiles -}}
  {{- $key := include "inlay.schemaKey" $path -}}
  {{- if regexMatch "(?i)[.](proto|avsc)$" $path -}}
    {{- $_ := set $contents.data $key $file -}}
  {{- else -}}
    {{- $_ := merge $contents (dict "binaryData" (dict $key (b64enc $file))) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $contents -}}
{{- end -}}

{{- define "inlay.schemaKey" -}}
schema.{{ replace "/" "__" . }}
{{- end -}}

{{/* Its `kafka` section, as YAML. */}}
{{- define "inlay.kafka" -}}
{{- $config := include "inlay.config" . | fromYaml -}}
{{- if not (or .Values.existingConfigMap (kindIs "map" $config.kafka)) -}}
{{- fail (print "config: " ($config.Error | default "has no `kafka` section") "; give the contents of a file that passes `inlay check`, as with --set-file config=mine.yaml") -}}
{{- end -}}
{{- $kafka := $config.kafka | default dict -}}
{{- if $kafka.instance -}}
{{- fail "config: kafka.instance would give every worker the same name; remove it, and each takes its pod's" -}}
{{- end -}}
{{- toYaml $kafka -}}
{{- end -}}

{{/* A pod's name is in its transactional id, and only a StatefulSet gives that name to its successor. */}}
{{- define "inlay.kind" -}}
{{- $isExactlyOnce := eq (toString (include "inlay.kafka" . | fromYaml).delivery) "exactly_once" -}}
{{- if and $isExactlyOnce (eq .Values.workload "Deployment") -}}
{{- fail "workload: exactly_once needs a StatefulSet; leave this empty" -}}
{{- end -}}
{{- .Values.workload | default ($isExactlyOnce | ternary "StatefulSet" "Deployment") -}}
{{- end -}}

{{/* The keys in a file's text that hold a secret, each followed by a space. */}}
{{- define "inlay.plainSecrets" -}}
{{- $config := fromYaml . -}}
{{- range $name := list "elasticsearch" "schema_registry" -}}
  {{- $section := get $config $name | default dict -}}
  {{- range $key := list "password" "api_key" "bearer_token" -}}
    {{- if get $section $key -}}{{ $name }}.{{ $key }} {{ end -}}
  {{- end -}}
  {{- if regexMatch "://[^/@ ]*:[^/@ ]+@" (toString $section.url) -}}{{ $name }}.url {{ end -}}
  {{- range $header, $_ := $section.headers -}}
    {{- if regexMatch "(?i)authorization|api.?key" $header -}}{{ $name }}.headers.{{ $header }} {{ end -}}
  {{- end -}}
{{- end -}}
{{- $kafka := $config.kafka | default dict -}}
{{- $maps := pick $kafka "properties" "consumer" "producer" -}}
{{- $_ := set $maps "output_cluster.properties" (get ($kafka.output_cluster | default dict) "properties") -}}
{{- range $name, $properties := $maps -}}
  {{- range $property, $value := $properties | default dict -}}
    {{- if and $value (regexMatch "[._](password|secret|passphrase|key[._]pem)$" $property) -}}kafka.{{ $name }}.{{ $property }} {{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A size as inlay or Kubernetes writes it, such as 64MiB, 1.5Gi or 500M, in whole MiB. */}}
{{- define "inlay.mebibytes" -}}
{{- $text := toString . | lower | nospace -}}
{{- $number := regexFind "^[0-9.]+(e[+]?[0-9]+)?" $text -}}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
{{- divf (mulf (float64 $number) (get $units (trimPrefix $number $text | trimSuffix "b") | default 1)) 1048576 | ceil | int -}}
{{- end -}}

{{/* The MiB that the caches and the preloaded indices may take. An index that is not followed is held twice during a refresh. */}}
{{- define "inlay.remembered" -}}
{{- $total := 0 -}}
{{- $lookups := (include "inlay.config" . | fromYaml).lookups | default list -}}
{{- range kindIs "map" $lookups | ternary (list $lookups) $lookups -}}
  {{- if kindIs "map" .cache -}}
    {{- $total = add $total (include "inlay.mebibytes" (.cache.max_size | default "32MiB")) -}}
  {{- end -}}
  {{- if kindIs "map" .preload -}}
    {{- $size := include "inlay.mebibytes" (.preload.max_size | default "64MiB") -}}
    {{- $total = add $total (mul $size (empty .preload.follow | ternary 2 1)) -}}
  {{- end -}}
{{- end -}}
{{- $total -}}
{{- end -}}

{{/* `limit` (0 if there is none), `least` and `advised`, in MiB, as YAML. */}}
{{- define "inlay.memory" -}}
{{- $limits := (include "inlay.config" . | fromYaml).limits | default dict -}}
{{- $inFlight := include "inlay.mebibytes" ($limits.in_flight | default "64MiB") -}}
{{- $remembered := include "inlay.remembered" . -}}
limit: {{ include "inlay.mebibytes" (dig "limits" "memory" 0 (.Values.resources | default dict)) }}
least: {{ add $remembered $inFlight }}
advised: {{ add $remembered 192 (max $inFlight 64) }}
{{- end -}}

{{- define "inlay.refusals" -}}
{{- /* This refuses a configuration that is no map, before anything below reads it. */ -}}
{{- $_ := include "inlay.kafka" . -}}
{{- if and .Values.schemaFiles .Values.existingConfigMap -}}
{{- fail "schemaFiles: with existingConfigMap, put the files into that ConfigMap, beside config.yaml" -}}
{{- end -}}
{{- $schema := (include "inlay.config" . | fromYaml).schema | default dict -}}
{{- range $setting := list "file" "output_file" -}}
  {{- $path := get $schema $setting | toString -}}
  {{- if and $path (not (or (isAbs $path) (hasKey ($.Values.schemaFiles | default dict) (clean $path)) $.Values.extraVolumeMounts)) -}}
  {{- fail (printf "config: the pods would lack schema.%s; give it and its imports as in --set-file 'schemaFiles.%s=%s'" $setting (clean $path | replace "." "\\.") $path) -}}
  {{- end -}}
{{- end -}}
{{- range $value, $text := dict "config" (include "inlay.ownConfig" .) "sharedConfig" (include "inlay.sharedConfig" .) -}}
{{- with and $.Values.refuse.plainSecrets (include "inlay.plainSecrets" $text | trim) -}}
{{- fail (print $value ": " (replace " " ", " .) " would be readable in a ConfigMap; put it in a Secret, and use `secrets` with a setting such as password_file, or `env`; or set refuse.plainSecrets to false") -}}
{{- end -}}
{{- end -}}
{{- /* The chart cannot see what these two bring. */ -}}
{{- if not (or .Values.existingConfigMap .Values.envFrom) -}}
{{- $kafka := include "inlay.effectiveKafka" . | fromYaml -}}
{{- range $setting := list "brokers" "group" "input" "output" -}}
  {{- if has (get $kafka $setting | toJson) (list "\"\"" "null" "[]") -}}
  {{- fail (print "config: the workers would not start without kafka." $setting "; put it in `config`, give a file that has it as in --set-file sharedConfig=connections.yaml, or set INLAY__KAFKA__" (upper $setting) " in `env`") -}}
  {{- end -}}
{{- end -}}
{{- end -}}
{{- $memory := include "inlay.memory" . | fromYaml -}}
{{- if and .Values.refuse.tooLittleMemory $memory.limit (le (int $memory.limit) (int $memory.least)) -}}
{{- fail (printf "resources.limits.memory: the caches, the preloaded indices and the records in flight may take %dMi alone; set it to %dMi, or lower their max_size; or set refuse.tooLittleMemory to false" (int $memory.least) (int $memory.advised)) -}}
{{- end -}}
{{- end -}}
