{{- if and .Values.cleanup.enabled (or .Values.agent.enabled .Values.controller.enabled) }}
{{- $this := list . "cleanup" }}
{{- /*
A kubelet can forge its Node's ledger, so each release gets exactly its owner's
reach. Only the prefixes cover taints.
*/}}
{{- $owners := dict }}
{{- if .Values.agent.enabled }}
  {{- $_ := set $owners "agent" (dict "owner" (printf "%s/agent" .Values.domain) "prefixes" list "allow" (include "kubemeta.agentReach" . | fromJsonArray)) }}
{{- end }}
{{- if .Values.controller.enabled }}
  {{- $config := .Values.controller.config }}
  {{- $byDefault := not (kindIs "slice" $config.managedPrefixes) }}
  {{- $prefixes := concat (ternary (list "*") $config.managedPrefixes $byDefault) ($config.allow | default list) }}
  {{- $_ := set $owners "controller" (dict "owner" .Values.controller.owner "prefixes" $prefixes "allow" (ternary (list "node-role.kubernetes.io/") list $byDefault)) }}
{{- end }}
{{ include "kubemeta.account" $this }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "kubemeta.metadata" $this | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
  template:
    metadata:
      labels:
        {{- include "kubemeta.selector" $this | nindent 8 }}
    spec:
      {{- include "kubemeta.pod" $this | nindent 6 }}
      restartPolicy: Never
      affinity:
        {{- with .Values.controller.affinity.nodeAffinity }}
        nodeAffinity: {{- toYaml . | nindent 10 }}
        {{- end }}
        # Helm starts this job without waiting for the programs' pods to end. All
        # Linux Nodes share this topology, so the scheduler waits instead.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/os
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kubemeta
                  app.kubernetes.io/instance: {{ .Release.Name | quote }}
                matchExpressions:
                  - {key: app.kubernetes.io/component, operator: In, values: [agent, controller]}
      containers:
        {{- range $component, $release := $owners }}
        - name: {{ $component }}
          command: [/usr/bin/kubectl-meta]
          args:
            - release
            - nodes
            - --all
            - --owner={{ $release.owner }}
            - {{ printf "--managed-prefixes=%s" (join "," $release.prefixes) | quote }}
            - {{ printf "--taint-prefixes=%s" (join "," $release.prefixes) | quote }}
            {{- with $release.allow }}
            - {{ printf "--allow=%s" (join "," .) | quote }}
            {{- end }}
          {{- include "kubemeta.container" $ | nindent 10 }}
          resources: {{- toYaml $.Values.controller.resources | nindent 12 }}
        {{- end }}
{{- end }}
