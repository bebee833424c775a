apiVersion: v1
kind: ConfigMap
{{ include "inlay.metadata" . }}
data:
  {{- dict "config.yaml" (include "inlay.config" .) | toYaml | nindent 2 }}
