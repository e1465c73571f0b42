{{- $metadata := include "hearth.metadata" (list . "hearth-operator") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    {{- if (.Values.history).enabled }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [hearth-operator, hearth-history]}
    {{- else }}
    matchLabels:
      {{- include "hearth.selector" . | nindent 6 }}
    {{- end }}
  podMetricsEndpoints:
    - port: http
      # Without this, Prometheus renames the metrics' namespace label, which names a served namespace, because it
      # clashes with the pod's own.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_namespace], targetLabel: tenant}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "HOME" .Release.Namespace | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" "hearth-dashboard" "labels" (dict "grafana_dashboard" "1")) $metadata | toJson }}
data:
  hearth-{{ .Release.Namespace }}.json: {{ .Files.Get "files/dashboard.json" | replace "HOME" .Release.Namespace | toJson }}
{{- end }}
