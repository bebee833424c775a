{{/* At most 52 characters, which leaves room for the suffixes of a StatefulSet. */}}
{{- define "inlay.name" -}}
{{- contains "inlay" .Release.Name | ternary .Release.Name (print .Release.Name "-inlay") | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "inlay.selector" -}}
app.kubernetes.io/name: inlay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "inlay.labels" -}}
{{ include "inlay.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Ends with the labels, so that a template can add to them. */}}
{{- define "inlay.metadata" -}}
metadata:
  name: {{ include "inlay.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inlay.labels" . | nindent 4 }}
{{- end -}}

{{/* The text of config.yaml. */}}
{{- define "inlay.config" -}}
{{- $config := .Values.config | default (.Files.Get "files/example.yaml") -}}
{{- kindIs "string" $config | ternary $config (toYaml $config) -}}
{{- end -}}

{{/* Its `kafka` section, as YAML. */}}
{{- define "inlay.kafka" -}}
{{- $config := include "inlay.config" . | fromYaml -}}
{{- if not (kindIs "map" $config.kafka) -}}
{{- fail (print "config: " ($config.Error | default "has no `kafka` section") "; give the contents of a file that passes `inlay check`, as with --set-file config=mine.yaml") -}}
{{- end -}}
{{- if $config.kafka.instance -}}
{{- fail "config: kafka.instance would give every worker the same name; remove it, and each takes its pod's" -}}
{{- end -}}
{{- toYaml $config.kafka -}}
{{- end -}}

{{/* A pod's name is in its transactional id, and only a StatefulSet gives that name to its successor. */}}
{{- define "inlay.kind" -}}
{{- $kafka := include "inlay.kafka" . | fromYaml -}}
{{- eq (toString $kafka.delivery) "exactly_once" | ternary "StatefulSet" "Deployment" -}}
{{- end -}}
