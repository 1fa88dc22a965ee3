{{/*
The host paths that an agent with these settings needs, as name: {path, type}. Each appears under /host.

Folders are mounted rather than the files in them, so that a new bus socket or sentinel file is seen.
/etc is never mounted whole, because uid 0 could read the keys in it.
*/}}
{{- define "rota.hostMounts" -}}
{{- $auto := has "auto" .sources }}
{{- $flatcar := or $auto (has "update-engine" .sources) }}
{{- $sentinel := "" }}
{{- if or $auto (has "sentinel" .sources) }}
{{- $sentinel = dir .sentinelFile }}
sentinel: {path: {{ $sentinel | quote }}, type: DirectoryOrCreate}
{{- end }}
{{- /* The container runtime follows the symlink on the host. */}}
os-release: {path: /etc/os-release, type: File}
{{- if and (ne $sentinel "/run") (or $flatcar (eq .rebootMethod "logind")) }}
dbus: {path: /run/dbus, type: DirectoryOrCreate}
{{- end }}
{{- if $flatcar }}
{{- if ne $sentinel "/run" }}
update-engine: {path: /run/update-engine, type: DirectoryOrCreate}
{{- end }}
flatcar-config: {path: /etc/flatcar, type: DirectoryOrCreate}
{{- /* Not /usr/share/flatcar, which cannot be created where /usr is read-only. */}}
flatcar-defaults: {path: /usr/share, type: Directory}
unit-masks: {path: /etc/systemd/system, type: DirectoryOrCreate}
{{- end }}
{{- if .fleetLock.enabled }}
machine-id: {path: /etc/machine-id, type: File}
{{- end }}
{{- end }}
