{{- $kind := include "inlay.kind" . -}}
apiVersion: apps/v1
kind: {{ $kind }}
{{ include "inlay.metadata" . }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ include "inlay.name" . | quote }}
  podManagementPolicy: Parallel
  {{- else }}
  progressDeadlineSeconds: {{ int .Values.progressDeadlineSeconds }}
  # An old worker stays until a new one is ready.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "inlay.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "inlay.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "inlay.config" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "serviceAccountName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range .Values.spreadOver }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "inlay.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: inlay
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/inlay/config.yaml]
          env:
            - name: INLAY__KAFKA__INSTANCE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: INLAY__HTTP__LISTEN
              value: {{ print .Values.http.host ":" (int .Values.http.port) | quote }}
            {{- range .Values.env }}
            {{- if has .name (list "INLAY__KAFKA__INSTANCE" "INLAY__KAFKA__DELIVERY" "INLAY__HTTP__LISTEN") }}
            {{- fail (print "env: the chart depends on " .name "; remove it, and set the values `config` or `http` instead") }}
            {{- end }}
            {{- list . | toYaml | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ int .Values.http.port }}}
          # /healthz passes while a worker preloads or waits for a server, so a slow start has no deadline.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # `kubectl describe` then shows why a worker would not start.
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole directories, because Kubernetes does not update a secret that is mounted by subPath.
          volumeMounts:
            - {name: config, mountPath: /etc/inlay, readOnly: true}
            {{- range $position, $name := .Values.secrets }}
            - {name: secret-{{ $position }}, mountPath: "/secrets/{{ $name }}", readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "inlay.name" . | quote }}}
        {{- range $position, $name := .Values.secrets }}
        - name: secret-{{ $position }}
          secret: {secretName: {{ quote $name }}, defaultMode: 288} # 0440
        {{- end }}
