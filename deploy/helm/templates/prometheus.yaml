{{- if .Values.prometheus.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: driftline
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      # The jobs of prometheus.yml: driftline for the workers, driftline-serve and so on.
      relabelings:
        - { targetLabel: job, replacement: driftline }
        - sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: (serve|console)
          targetLabel: job
          replacement: driftline-$1
{{- end }}
{{- if .Values.prometheus.rules }}
{{- $recording := .Files.Get "prometheus/recording.yml" | fromYaml }}
{{- $alerts := .Files.Get "prometheus/alerts.yml" | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  groups: {{- concat $recording.groups $alerts.groups | toYaml | nindent 4 }}
{{- end }}
