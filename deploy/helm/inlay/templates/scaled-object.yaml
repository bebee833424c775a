{{- if .Values.keda.enabled -}}
{{- $name := include "inlay.name" . -}}
{{- $kafka := include "inlay.effectiveKafka" . | fromYaml -}}
{{- $scaler := dict "lagThreshold" (int .Values.keda.lagPerWorker | toString) "offsetResetPolicy" "earliest" -}}
{{- /* More workers fix no outage, so a partition counts only while its offset moves. KEDA would take one with no
       offset for all lag, which is of use only to start the first worker. */ -}}
{{- $_ := set $scaler "excludePersistentLag" "true" -}}
{{- if gt (int .Values.keda.minReplicas) 0 -}}
  {{- $_ := set $scaler "scaleToZeroOnInvalidOffset" "true" -}}
{{- end -}}
{{- $brokers := .Values.keda.metadata.bootstrapServers | default $kafka.brokers -}}
{{- with and (not (kindIs "map" $brokers)) (include "inlay.loopbackBroker" $brokers) -}}
  {{- fail (print "keda: the broker " . " would be KEDA's own pod, so nothing would scale; give an address that pods can reach in " (empty $.Values.keda.metadata.bootstrapServers | ternary "kafka.brokers, or for KEDA alone in " "") "keda.metadata.bootstrapServers") -}}
{{- end -}}
{{- range $setting, $key := dict "bootstrapServers" "brokers" "consumerGroup" "group" -}}
  {{- $value := get $kafka $key -}}
  {{- if hasKey $.Values.keda.metadata $setting -}}
  {{- else if kindIs "map" $value -}}
    {{- $_ := set $scaler (print $setting "FromEnv") $value.name -}}
  {{- else if not $value -}}
    {{- fail (print "keda: the chart cannot see kafka." $key "; put it in `config` or `env`, or set keda.metadata." $setting) -}}
  {{- else if eq $key "brokers" -}}
    {{- $_ := set $scaler $setting (include "inlay.qualifiedBrokers" (list $ $value)) -}}
  {{- else -}}
    {{- $_ := set $scaler $setting (toString $value) -}}
  {{- end -}}
{{- end -}}

{{- /* With no topic, KEDA takes all that the group has offsets for. */ -}}
{{- $topics := list "" -}}
{{- if and $kafka.input (not .Values.keda.metadata.topic) (not (kindIs "map" $kafka.input)) (not (contains "^" (toString $kafka.input))) -}}
  {{- $topics = join "," $kafka.input | nospace | splitList "," -}}
{{- end -}}

{{- $reference := .Values.keda.authenticationRef -}}
{{- if not $reference -}}
{{- $authentication := include "inlay.kedaAuthentication" . | fromYaml -}}
{{- $scaler = merge $scaler $authentication.metadata -}}
{{- with $authentication.username -}}
apiVersion: v1
kind: Secret
{{ include "inlay.metadata" (dict "root" $ "name" (print $name "-keda")) }}
stringData:
  username: {{ quote . }}
---
{{ end -}}
{{- if or $authentication.refs $authentication.podIdentity -}}
{{- $reference = dict "name" $name -}}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "inlay.metadata" (dict "root" $) }}
spec:
  {{- with $authentication.podIdentity }}
  podIdentity: {{ toJson . }}
  {{- end }}
  {{- with $authentication.refs }}
  secretTargetRef:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
{{ end -}}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "inlay.metadata" (dict "root" .) }}
spec:
  scaleTargetRef:
    kind: {{ include "inlay.kind" . }}
    name: {{ quote $name }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  {{- /* KEDA counts all lag at its first look, and at the first after an outage began. A minute outlasts those. */}}
  pollingInterval: 15
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {stabilizationWindowSeconds: 60}
  triggers:
    {{- range $topics }}
    - type: kafka
      {{- /* Otherwise the autoscaler looks too, and two looks between two commits would pass for an outage. */}}
      useCachedMetrics: true
      metadata:
        {{- merge (empty . | ternary dict (dict "topic" .)) $.Values.keda.metadata $scaler | toYaml | nindent 8 }}
      {{- with $reference }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
