{{- if .Values.refresh.schedule -}}
{{- $refresh := .Values.refresh -}}
{{- if get ((include "inlay.config" . | fromYaml).output | default dict) "key" -}}
{{- fail "refresh.schedule: `inlay refresh` refuses a job with output.key; remove one of the two" -}}
{{- end -}}
{{- /* A CronJob's name has at most 52 characters. */ -}}
{{- $name := print (include "inlay.name" . | trunc 44 | trimSuffix "-") "-refresh" -}}
apiVersion: batch/v1
kind: CronJob
{{ include "inlay.metadata" (dict "root" . "name" $name) }}
spec:
  schedule: {{ quote $refresh.schedule }}
  {{- with $refresh.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ $refresh.suspend }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: {{ int $refresh.backoffLimit }}
      {{- with $refresh.activeDeadlineSeconds }}
      activeDeadlineSeconds: {{ int . }}
      {{- end }}
      # By default, the next pod would start while an evicted one is still stopping.
      podReplacementPolicy: Failed
      template:
        metadata:
          labels:
            {{- /* Another name, so that the pod is neither scraped nor counted as a worker. */}}
            {{- $app := dict "app.kubernetes.io/name" (print (include "inlay.app" .) "-refresh") }}
            {{- merge $app (include "inlay.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 12 }}
          annotations: {{ merge (dict) .Values.podAnnotations .Values.commonAnnotations | toJson }}
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
          {{- $spill := $refresh.spillVolume | default (dict "emptyDir" dict) }}
          {{- $pod := dict "root" . "command" "refresh" "configMap" (include "inlay.name" .) "spill" $spill "resources" $refresh.resources }}
          {{- include "inlay.pod" $pod | nindent 10 }}
{{- end }}
