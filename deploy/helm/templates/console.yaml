{{- if .Values.console.enabled }}
{{- $data := "--data=/var/lib/driftline/console" }}
{{- $args := list "console" "--host=0.0.0.0" "--port=8088" $data }}
{{- $pod := dict "root" . "component" "console" "port" 8088 "args" $args }}
{{- with .Values.console.adminPasswordFile }}
{{- $password := print "--account-password-file=/etc/driftline/" . }}
{{- $_ := set $pod "initArgs" (list "accounts" "add" "admin" "--role=admin" $password $data) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "driftline.metadata" $pod | nindent 2 }}
spec:
  # A pipeline has one console.
  replicas: 1
  strategy: { type: Recreate }
  {{- include "driftline.pod" $pod | nindent 2 }}
---
{{ include "driftline.service" $pod }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "driftline.metadata" $pod | nindent 2 }}
  # The index can be built again, but the accounts cannot.
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: {{ .Values.console.storage }} } }
  {{- with .Values.console.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
