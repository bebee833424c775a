{{- if include "inlay.config" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "inlay.metadata" (dict "root" $) }}
{{ include "inlay.configMapData" . }}
{{- end }}
