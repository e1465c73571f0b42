image:
  repository: hearth.local/hearth
  # Defaults to the chart's appVersion.
  tag: ""
imagePullSecrets: []

# What becomes of an app while its tenant's webhooks do not answer. With Ignore it is stored, and the
# operator checks it before it starts. With Fail it is refused.
failurePolicy: Ignore
