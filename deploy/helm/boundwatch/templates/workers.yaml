{{- $name := include "boundwatch.name" . }}
{{- $secret := include "boundwatch.secret" . }}
{{- range $poolName, $own := .Values.workers }}
{{- $pool := mergeOverwrite (deepCopy $.Values.workerDefaults) $own }}
{{- $labels := include "boundwatch.labels" (list $ (printf "worker-%s" $poolName)) }}
{{- $gpu := get (dict "cuda" "nvidia.com/gpu" "rocm" "amd.com/gpu") $pool.platform }}
{{- $needsSpareProc := and $pool.sandbox $pool.gpu (eq $pool.platform "cuda") }}
{{- $resources := deepCopy $pool.resources }}
{{- $tolerations := $pool.tolerations }}
{{- $env := dict "BOUNDWATCH_URL" (printf "http://%s-site:8000" $name) "BOUNDWATCH_REQUIRE_SANDBOX" $pool.sandbox }}
{{- $_ := set $env "BOUNDWATCH_MAX_DISK" $pool.disk }}
{{- if $pool.gpu }}
{{- $resources = mergeOverwrite $resources (dict "requests" (dict $gpu 1) "limits" (dict $gpu 1)) }}
{{- $tolerations = append $tolerations (dict "key" $gpu "operator" "Exists" "effect" "NoSchedule") }}
{{- else }}
{{- /* NVIDIA's image asks its runtime for every GPU of the node. */}}
{{- $_ := set $env "NVIDIA_VISIBLE_DEVICES" "void" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-worker-{{ $poolName }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $pool.replicas }}
  # There may be no spare GPU for a new pod to start on.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "boundwatch.pod" (list $ (ternary "Unconfined" "RuntimeDefault" $pool.sandbox)) | nindent 6 }}
      {{- if $pool.sandbox }}
      # bubblewrap mounts a /proc of its own, which Kubernetes allows only in a user namespace.
      hostUsers: false
      {{- end }}
      {{- with $pool.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      nodeSelector: {{- toYaml $pool.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml $tolerations | nindent 8 }}
      containers:
        - name: worker
          image: {{ include "boundwatch.image" (list $ (printf "worker-%s" $pool.platform)) }}
          {{- if $needsSpareProc }}
          # It mounts a spare /proc, since NVIDIA's runtime covers part of the first, and then gives up root.
          command: [/opt/boundwatch/bin/start-worker.sh, tini, --]
          {{- end }}
          args:
            - boundwatch
            - worker
            - --gpu={{ ternary "0" "none" $pool.gpu }}
            - --token-file=/run/boundwatch/token
            {{- range $pool.queues }}
            - --queue={{ . }}
            {{- end }}
          env:
            - name: BOUNDWATCH_BROKER_URL
              valueFrom:
                secretKeyRef: {name: {{ $secret | quote }}, key: BOUNDWATCH_BROKER_URL}
            {{- include "boundwatch.env" (mergeOverwrite $env $pool.env) | trim | nindent 12 }}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            {{- if $needsSpareProc }}
            # Of the pod's own user namespace, and not of the node.
            runAsNonRoot: false
            runAsUser: 0
            capabilities: {drop: [ALL], add: [SYS_ADMIN, SETUID, SETGID, SETPCAP]}
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            {{- end }}
            {{- if $pool.sandbox }}
            procMount: Unmasked
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/boundwatch}
            - {name: token, mountPath: /run/boundwatch, readOnly: true}
      volumes:
        - name: home
          emptyDir: {}
        - name: token
          secret:
            secretName: {{ $secret | quote }}
            items:
              - {key: BOUNDWATCH_WORKER_TOKEN, path: token}
{{- end }}
