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

{{- define "hearth.historyMetadata" -}}
{{- $metadata := include "hearth.metadata" (list . "hearth-history") | fromYaml }}
{{- $_ := set $metadata.labels "app.kubernetes.io/name" "hearth-history" }}
{{- toYaml $metadata }}
{{- end }}

{{/* The values that are the operator's settings, as opposed to those that configure the chart's objects. */}}
{{- define "hearth.settings" -}}
{{- $values := omit .Values "global" "image" "imagePullSecrets" "replicas" "resources" "podDisruptionBudget" "monitoring" }}
{{- $values = omit $values "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- $values = omit $values "history" }}
{{- if (.Values.history).enabled }}
{{- $_ := set $values "history" (pick .Values.history "enabled" "maxAgeDays" "maxMebibytes" "driverLogMebibytes" "executorLogMebibytes" "executorLogs") }}
{{- end }}
{{- toYaml (omit $values "podAnnotations" "podLabels" "createHomeGrant" "createDriverAccount") }}
{{- end }}

{{/*
Renders "true" if the release should create an object in its namespace. It renders nothing if the named value is false,
or if the object exists and does not belong to this release. The value may be missing under --reuse-values, which counts
as true. `helm template` does no lookups, so it never finds an existing object.
*/}}
{{- define "hearth.mayOwn" -}}
{{- $root := index . 0 }}
{{- if ne (toString (get $root.Values (index . 1))) "false" }}
{{- $live := lookup (index . 2) (index . 3) $root.Release.Namespace (index . 4) }}
{{- if or (not $live) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $root.Release.Name) }}true{{ end }}
{{- end }}
{{- end }}

{{/*
These annotations keep Helm, Argo CD and Flux from deleting an object, and Argo CD from reporting it as out of
sync.
*/}}
{{- define "hearth.kept" -}}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  argocd.argoproj.io/compare-options: IgnoreExtraneous
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
