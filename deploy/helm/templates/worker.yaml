{{- $args := list "worker" "--metrics-host=0.0.0.0" "--metrics-port=9108" }}
{{- $pod := dict "root" . "component" "worker" "port" 9108 "args" $args -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "driftline.metadata" $pod | nindent 2 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  # Two releases do not share a log, so every old worker ends before a new one starts.
  strategy: { type: Recreate }
  {{- include "driftline.pod" $pod | nindent 2 }}
