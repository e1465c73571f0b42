{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "sparkapplications.sparkoperator.k8s.io" }}
{{- $installed := dig "metadata" "labels" "hearth.dev/version" .Chart.AppVersion $live }}
{{- if gt ((semver $installed).Compare (semver .Chart.AppVersion)) 0 }}
{{- fail (printf "the CRDs are from Hearth %s, and a downgrade could lose stored fields; use that chart or a newer one" $installed) }}
{{- end }}
{{ .Files.Get "files/foundation.yaml" }}
