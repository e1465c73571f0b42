{{/* Names are fixed, so a namespace holds at most one tenant. */}}
{{- define "hearth.metadata" -}}
name: {{ index . 1 }}
{{- with index . 0 }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hearth.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
{{- end }}

{{- define "hearth.selector" -}}
app.kubernetes.io/name: hearth-operator
{{- end }}

{{/* The values that are the operator's settings, and not the shape of its pod. */}}
{{- define "hearth.settings" -}}
{{- $values := omit .Values "global" "image" "imagePullSecrets" "replicas" "resources" "podDisruptionBudget" "monitoring" }}
{{- $values = omit $values "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- toYaml (omit $values "podAnnotations" "podLabels") }}
{{- end }}

{{/* Not empty if an object of the release's namespace does not exist, or is this release's own. */}}
{{- define "hearth.mayOwn" -}}
{{- $root := index . 0 }}
{{- $live := lookup (index . 1) (index . 2) $root.Release.Namespace (index . 3) }}
{{- if or (not $live) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $root.Release.Name) }}true{{ end }}
{{- end }}
