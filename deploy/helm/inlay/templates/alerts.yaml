{{- if .Values.alerts.enabled -}}
{{- if not .Values.podMonitor.enabled -}}
{{- fail "alerts: the rules watch the PodMonitor's job; set podMonitor.enabled, or load files/alerts.yaml yourself" -}}
{{- end -}}
{{- $rules := .Files.Get "files/alerts.yaml" -}}
{{- /* Where it is normal to have no pod, only pods that hold no partition are a fault. */ -}}
{{- if eq (int (.Values.keda.enabled | ternary .Values.keda.minReplicas .Values.replicas)) 0 -}}
{{- $rules = replace "expr: absent(" "expr: count by (job) (up{job=\"inlay\"}) and on () absent(" $rules -}}
{{- end -}}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace (include "inlay.name" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "inlay.metadata" (dict "root" . "labels" .Values.alerts.labels) }}
spec:
  {{- replace "job=\"inlay\"" $job $rules | fromYaml | toYaml | nindent 2 }}
{{- end }}
