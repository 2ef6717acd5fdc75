{{- define "boundwatch.name" -}}
{{ .Release.Name | trunc 35 | trimSuffix "-" }}
{{- end }}

{{- define "boundwatch.host" -}}
{{ required "Set host to the site's name, such as boundwatch.example.org." .Values.host }}
{{- end }}

{{- define "boundwatch.secret" -}}
{{ required "Set secret to the name of the Secret that holds the site's keys." .Values.secret }}
{{- end }}

{{/* The next three take a list: the root, and one more value. */}}

{{- define "boundwatch.labels" -}}
app.kubernetes.io/name: boundwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "boundwatch.image" -}}
{{- $root := first . -}}
{{- $registry := required "Set images.registry to where you pushed the images." $root.Values.images.registry -}}
{{ printf "%s/boundwatch-%s:%s" $registry (last .) ($root.Values.images.tag | default $root.Chart.AppVersion) | quote }}
{{- end }}

{{- define "boundwatch.pod" -}}
automountServiceAccountToken: false
{{- /* A service named boundwatch would otherwise set variables that begin as our settings do. */}}
enableServiceLinks: false
terminationGracePeriodSeconds: 45
{{- with (first .).Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: {{ last . }}}
{{- end }}

{{- define "boundwatch.env" -}}
{{- range $name, $value := . }}
- name: {{ $name | quote }}
  {{- /* Helm reads whole numbers as floats, and would print a large one with an exponent. */}}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end }}
