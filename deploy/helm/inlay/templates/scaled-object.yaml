{{- if .Values.keda.enabled -}}
{{- $kafka := include "inlay.kafka" . | fromYaml -}}
{{- if not (and $kafka.brokers $kafka.group $kafka.input) -}}
{{- fail "keda: KEDA cannot see the environment; put kafka.brokers, kafka.group and kafka.input in `config`" -}}
{{- end -}}
{{- $scaler := dict "bootstrapServers" (join "," $kafka.brokers) "consumerGroup" (toString $kafka.group) -}}
{{- $_ := set $scaler "lagThreshold" (int .Values.keda.lagPerWorker | toString) -}}
{{- $_ := set $scaler "offsetResetPolicy" "earliest" -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "inlay.metadata" . }}
spec:
  scaleTargetRef:
    kind: {{ include "inlay.kind" . }}
    name: {{ include "inlay.name" . | quote }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    {{- range join "," $kafka.input | splitList "," }}
    - type: kafka
      metadata:
        {{- merge (dict "topic" (trim .)) $.Values.keda.metadata $scaler | toYaml | nindent 8 }}
      {{- with $.Values.keda.authenticationRef }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
