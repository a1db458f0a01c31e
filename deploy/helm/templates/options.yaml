{{- $options := merge (deepCopy .Values.options) (dict "name" .Release.Name) }}
{{- $_ := required "Set options.bootstrap to a Kafka broker, as HOST:PORT." $options.bootstrap }}
{{- $_ := required "Set options.worker.input to the topics to read." ($options.input | default ($options.worker).input) -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "driftline.metadata" (dict "root" . "component" "options") | nindent 2 }}
data:
  driftline.toml: | {{- toToml $options | nindent 4 }}
