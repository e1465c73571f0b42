# The operator fills these in. They are here so that an uninstall removes them.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hearth.metadata" (list . "hearth-status") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hearth.metadata" (list . "hearth-queues") | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "hearth.metadata" (list . "hearth-webhook") | nindent 2 }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "hearth.metadata" (list . "hearth-operator") | nindent 2 }}
