{{/* Most of these take a dict of "root" and "component": worker, serve or console. */}}

{{- define "driftline.selector" -}}
app.kubernetes.io/name: driftline
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "driftline.metadata" -}}
name: {{ .root.Release.Name }}-{{ .component }}
labels: {{- include "driftline.selector" . | nindent 2 }}
{{- end }}

{{/* Without the other components' tables, so that a change to those restarts nothing here. */}}
{{- define "driftline.checksum" -}}
{{- $others := without (list "worker" "serve" "console") .component }}
{{- omit .root.Values.options (first $others) (last $others) | toJson | sha256sum }}
{{- end }}

{{- define "driftline.container" -}}
image: {{ required "Set image to your build of deploy/Dockerfile." .root.Values.image | quote }}
env:
  - { name: DRIFTLINE_CONFIG, value: /etc/driftline/driftline.toml }
  {{- with .root.Values.env }}{{ toYaml . | nindent 2 }}{{ end }}
resources: {{- toYaml (get .root.Values .component).resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: config, mountPath: /etc/driftline, readOnly: true }
  - { name: tmp, mountPath: /tmp }
  - { name: var-tmp, mountPath: /var/tmp }
  {{- if eq .component "console" }}
  - { name: data, mountPath: /var/lib/driftline }
  {{- end }}
{{- end }}

{{/* A Deployment's selector and pod. It also takes "port", "args" and perhaps "initArgs". */}}
{{- define "driftline.pod" -}}
{{- $values := .root.Values -}}
selector:
  matchLabels: {{- include "driftline.selector" . | nindent 4 }}
template:
  metadata:
    labels: {{- include "driftline.selector" . | nindent 6 }}
    annotations:
      checksum/options: {{ include "driftline.checksum" . | quote }}
      prometheus.io/scrape: "true"
      prometheus.io/port: {{ .port | quote }}
  spec:
    serviceAccountName: {{ $values.serviceAccountName | default "default" | quote }}
    automountServiceAccountToken: false
    enableServiceLinks: false
    terminationGracePeriodSeconds: 40
    securityContext: {{ toJson $values.podSecurityContext }}
    imagePullSecrets: {{ toJson $values.imagePullSecrets }}
    nodeSelector: {{ toJson $values.nodeSelector }}
    tolerations: {{ toJson $values.tolerations }}
    {{- if .initArgs }}
    initContainers:
      - name: prepare
        args: {{ toJson .initArgs }}
        {{- include "driftline.container" . | nindent 8 }}
    {{- end }}
    containers:
      - name: {{ .component }}
        args: {{ toJson .args }}
        ports: [{ name: http, containerPort: {{ .port }} }]
        # Ten minutes to read the model and the log.
        startupProbe:
          { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 300 }
        livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10 }
        readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }
        {{- if eq .component "serve" }}
        # Requests still arrive until every node has taken the pod out of its Service.
        lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
        {{- end }}
        {{- include "driftline.container" . | nindent 8 }}
    volumes:
      - name: config
        projected:
          defaultMode: 288 # 0440
          sources:
            - configMap: { name: {{ .root.Release.Name }}-options }
            {{- with $values.secret }}
            - secret: { name: {{ quote . }} }
            {{- end }}
      - { name: tmp, emptyDir: { medium: Memory, sizeLimit: 64Mi } }
      - { name: var-tmp, emptyDir: {} }
      {{- if eq .component "console" }}
      - { name: data, persistentVolumeClaim: { claimName: {{ .root.Release.Name }}-console } }
      {{- end }}
{{- end }}

{{- define "driftline.service" -}}
apiVersion: v1
kind: Service
metadata: {{- include "driftline.metadata" . | nindent 2 }}
spec:
  selector: {{- include "driftline.selector" . | nindent 4 }}
  ports: [{ name: http, port: {{ .port }}, targetPort: http }]
{{- end }}
