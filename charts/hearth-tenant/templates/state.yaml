# The operator fills these in. They are here so that an uninstall removes them.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hearth.metadata" (list . "hearth-status") | nindent 2 }}
