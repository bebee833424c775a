{{- if .Values.alerts.enabled -}}
{{- if not .Values.podMonitor.enabled -}}
{{- fail "alerts: the rules watch the PodMonitor's job; set podMonitor.enabled, or load files/alerts.yaml yourself" -}}
{{- end -}}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace (include "inlay.name" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "inlay.metadata" . }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"inlay\"" $job | fromYaml | toYaml | nindent 2 }}
{{- end }}
