{{- if .Values.serve.enabled }}
{{- $args := list "serve" "--host=0.0.0.0" "--port=8080" }}
{{- $pod := dict "root" . "component" "serve" "port" 8080 "args" $args -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "driftline.metadata" $pod | nindent 2 }}
spec:
  replicas: {{ .Values.serve.replicas }}
  # An old server exits once the pipeline is migrated, so all the new ones start at once.
  strategy: { rollingUpdate: { maxSurge: 100%, maxUnavailable: 0 } }
  {{- include "driftline.pod" $pod | nindent 2 }}
---
{{ include "driftline.service" $pod }}
{{- end }}
