{{- $name := printf "%s-site" (include "boundwatch.name" .) }}
{{- $labels := include "boundwatch.labels" (list . "site") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  # One at a time: it migrates the database, and owns the git mirrors.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "boundwatch.pod" (list . "RuntimeDefault") | nindent 6 }}
      containers:
        - name: site
          image: {{ include "boundwatch.image" (list . "site") }}
          envFrom:
            - secretRef: {name: {{ include "boundwatch.secret" . | quote }}}
          env:
            {{- $own := dict "BOUNDWATCH_URL" (printf "https://%s" (include "boundwatch.host" .)) }}
            {{- $_ := set $own "BOUNDWATCH_HOSTS" $name }}
            {{- $_ := set $own "BOUNDWATCH_PROXIES" .Values.site.proxies }}
            {{- include "boundwatch.env" (mergeOverwrite $own .Values.site.env) | trim | nindent 12 }}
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
          resources: {{- toYaml .Values.site.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/boundwatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: {{ $name }}}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.site.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.site.storage | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
