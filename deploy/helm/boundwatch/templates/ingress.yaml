{{- if .Values.ingress.enabled }}
{{- $name := include "boundwatch.name" . }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}-site
  labels: {{- include "boundwatch.labels" (list . "site") | nindent 4 }}
  annotations: {{- toYaml .Values.ingress.annotations | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ include "boundwatch.host" . | quote }}]
      secretName: {{ .Values.ingress.tlsSecret | default (printf "%s-tls" $name) | quote }}
  rules:
    - host: {{ include "boundwatch.host" . | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $name }}-site
                port: {name: http}
{{- end }}
