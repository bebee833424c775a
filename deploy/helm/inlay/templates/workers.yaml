{{- $kind := include "inlay.kind" . -}}
{{- include "inlay.refusals" . -}}
apiVersion: apps/v1
kind: {{ $kind }}
{{ include "inlay.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  minReadySeconds: {{ int .Values.minReadySeconds }}
  revisionHistoryLimit: {{ int .Values.revisionHistoryLimit }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ include "inlay.name" . | quote }}
  podManagementPolicy: Parallel
  updateStrategy: {{ toJson .Values.updateStrategy }}
  {{- else }}
  progressDeadlineSeconds: {{ int .Values.progressDeadlineSeconds }}
  {{- /* Helm merges the default's rollingUpdate into any strategy, and Recreate refuses it. */}}
  strategy: {{ eq (toString .Values.strategy.type) "Recreate" | ternary (pick .Values.strategy "type") .Values.strategy | toJson }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "inlay.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "inlay.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "inlay.configMapData" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations .Values.commonAnnotations | toYaml | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        {{- range .Values.spreadOver }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "inlay.selector" $ | nindent 14 }}
        {{- end }}
      {{- include "inlay.pod" (dict "root" . "command" "run" "configMap" (include "inlay.name" .)) | nindent 6 }}
          ports:
            - {name: http, containerPort: {{ int .Values.http.port }}}
          livenessProbe: {{ toJson .Values.livenessProbe }}
          readinessProbe: {{ toJson .Values.readinessProbe }}
