{{/* What all pods have in common. Takes a dict with `root`, `command` and `configMap`, and for a refresh `spill` and `resources`.
     It ends inside the container, so that a template can add to that. */}}
{{- define "inlay.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with include "inlay.serviceAccount" .root }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "initContainers" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
volumes:
  - name: config
    configMap:
      name: {{ $values.existingConfigMap | default .configMap | quote }}
      {{- with $values.schemaFiles }}
      items:
        - {key: config.yaml, path: config.yaml}
        {{- if $values.sharedConfig }}
        - {key: shared.yaml, path: shared.yaml}
        {{- end }}
        {{- range $path, $_ := . }}
        - {key: {{ include "inlay.schemaKey" $path | quote }}, path: {{ quote $path }}}
        {{- end }}
      {{- end }}
  {{- range $position, $name := $values.secrets }}
  - name: secret-{{ $position }}
    secret: {secretName: {{ quote $name }}, defaultMode: 288} # 0440
  {{- end }}
  {{- with .spill }}
  - {{ merge (dict "name" "spill") . | toJson }}
  {{- end }}
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
containers:
  - name: inlay
    {{- with $values.image.digest }}
    image: {{ print $values.image.repository "@" . | quote }}
    {{- else }}
    image: {{ print $values.image.repository ":" ($values.image.tag | default .root.Chart.AppVersion) | quote }}
    {{- end }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    {{- $create := and (eq .command "run") $values.createTopics | ternary ", --create-topics" "" }}
    {{- $shared := empty $values.sharedConfig | ternary "" ", --config, /etc/inlay/shared.yaml" }}
    args: [{{ .command }}{{ $create }}{{ $shared }}, --config, /etc/inlay/config.yaml{{ if .spill }}, --spill-directory, /var/spill{{ end }}]
    env:
      - name: INLAY__KAFKA__INSTANCE
        valueFrom:
          fieldRef: {fieldPath: metadata.name}
      - name: INLAY__HTTP__LISTEN
        value: {{ print $values.http.host ":" (int $values.http.port) | quote }}
      {{- range $values.env }}
      {{- if has .name (list "INLAY__KAFKA__INSTANCE" "INLAY__KAFKA__DELIVERY" "INLAY__HTTP__LISTEN") }}
      {{- fail (print "env: the chart depends on " .name "; remove it, and set the values `config` or `http` instead") }}
      {{- end }}
      {{- list . | toYaml | nindent 6 }}
      {{- end }}
    {{- with $values.envFrom }}
    envFrom:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    resources:
      {{- toYaml (.resources | default $values.resources) | nindent 6 }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    # `kubectl describe` then shows why it would not start.
    terminationMessagePolicy: FallbackToLogsOnError
    # Whole directories, because Kubernetes does not update a secret that is mounted by subPath.
    volumeMounts:
      - {name: config, mountPath: /etc/inlay, readOnly: true}
      {{- range $position, $name := $values.secrets }}
      - {name: secret-{{ $position }}, mountPath: "/secrets/{{ $name }}", readOnly: true}
      {{- end }}
      {{- if .spill }}
      - {name: spill, mountPath: /var/spill}
      {{- end }}
      {{- with $values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end -}}
