apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hearth.metadata" (list . "hearth-operator") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "hearth.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hearth.selector" . | nindent 8 }}
      {{- if not .Values.hotReload }}
      annotations:
        hearth.dev/settings: {{ include "hearth.settings" . | sha256sum | quote }}
      {{- end }}
    spec:
      serviceAccountName: hearth-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (toString (.Values.image.tag | default .Chart.AppVersion)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [hearth-operator, run, --namespace, {{ .Release.Namespace | quote }}]
          ports:
            - {name: http, containerPort: {{ .Values.http.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
