{{- with include "inlay.config" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "inlay.metadata" (dict "root" $) }}
data:
  {{- dict "config.yaml" . | toYaml | nindent 2 }}
{{- end }}
