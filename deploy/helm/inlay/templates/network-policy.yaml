{{- if .Values.networkPolicy.enabled -}}
{{- $app := include "inlay.app" . -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "inlay.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ quote .Release.Name }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [{{ quote $app }}, "{{ $app }}-check", "{{ $app }}-refresh"]}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- with .Values.networkPolicy.from }}
  ingress:
    - ports: [{port: http}]
      from: {{ toJson . }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
