{{- if .Values.checkBeforeUpgrade.enabled -}}
{{- $name := print (include "inlay.name" .) "-check" -}}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- /* A hook runs before the release's own ConfigMap changes, so it needs one of its own. */ -}}
{{- if include "inlay.config" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "inlay.metadata" (dict "root" $ "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook)) }}
{{ include "inlay.configMapData" . }}
---
{{ end -}}
apiVersion: batch/v1
kind: Job
{{ include "inlay.metadata" (dict "root" . "name" $name "annotations" $hook) }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ int .Values.checkBeforeUpgrade.activeDeadlineSeconds }}
  template:
    metadata:
      labels:
        {{- /* Another name, so that the pod is neither scraped nor counted as a worker. */}}
        {{- $app := dict "app.kubernetes.io/name" (print (include "inlay.app" .) "-check") }}
        {{- merge $app (include "inlay.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ merge (dict) .Values.podAnnotations .Values.commonAnnotations | toJson }}
    spec:
      restartPolicy: Never
      {{- include "inlay.pod" (dict "root" . "command" "check" "configMap" $name) | nindent 6 }}
{{- end }}
