{{- $name := printf "%s-site" (include "boundwatch.name" .) }}
{{- range $role := list "site" "background" }}
{{- $labels := include "boundwatch.labels" (list $ $role) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "boundwatch.name" $ }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ (get $.Values $role).replicas }}
  # A new release migrates the database, which the old one must then not use.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "boundwatch.pod" (list $ "RuntimeDefault") | nindent 6 }}
      containers:
        - name: {{ $role }}
          image: {{ include "boundwatch.image" (list $ "site") }}
          envFrom:
            - secretRef: {name: {{ include "boundwatch.secret" $ | quote }}}
          env:
            {{- $own := dict "BOUNDWATCH_URL" (printf "https://%s" (include "boundwatch.host" $)) }}
            {{- $_ := set $own "BOUNDWATCH_HOSTS" $name }}
            {{- $_ := set $own "BOUNDWATCH_PROXIES" $.Values.site.proxies }}
            {{- include "boundwatch.env" (mergeOverwrite $own $.Values.site.env) | trim | nindent 12 }}
          {{- if eq $role "background" }}
          args: [boundwatch, background, --production]
          {{- else }}
          args: [boundwatch, web, --host, 0.0.0.0, --port, "8000", --production]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 360 # a migration can be long
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: http} # a restart would not bring back a database
          {{- end }}
          resources: {{- toYaml (get $.Values $role).resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/boundwatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: home
          # Only git mirrors, which a new pod fetches again.
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                {{- with $.Values.site.storageClass }}
                storageClassName: {{ . | quote }}
                {{- end }}
                resources:
                  requests: {storage: {{ $.Values.site.storage | quote }}}
        - name: tmp
          emptyDir: {}
---
{{- end }}
{{- $labels := include "boundwatch.labels" (list . "site") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
