{{- define "inlay.app" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
{{- end -}}

{{/* At most 52 characters, which leaves room for the suffixes of a StatefulSet. */}}
{{- define "inlay.name" -}}
{{- $app := include "inlay.app" . -}}
{{- $name := contains $app .Release.Name | ternary .Release.Name (print .Release.Name "-" $app) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "inlay.selector" -}}
app.kubernetes.io/name: {{ include "inlay.app" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "inlay.labels" -}}
{{- $about := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service -}}
{{- merge (include "inlay.selector" . | fromYaml) $about .Values.commonLabels | toYaml -}}
{{- end -}}

{{/* Takes a dict with `root`, and optionally the object's own `name`, `labels` and `annotations`. */}}
{{- define "inlay.metadata" -}}
metadata:
  name: {{ .name | default (include "inlay.name" .root) | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- merge (dict) (.labels | default dict) (include "inlay.labels" .root | fromYaml) | toYaml | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) .root.Values.commonAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- define "inlay.serviceAccount" -}}
{{- .Values.serviceAccountName | default (.Values.serviceAccount.create | ternary (include "inlay.name" .) "") -}}
{{- end -}}
