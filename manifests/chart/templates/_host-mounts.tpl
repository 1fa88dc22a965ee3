{{/*
The host paths that an agent with these settings needs, as name: {path, type}. Each appears under /host, or else `at`.

Folders are mounted rather than the files in them, so that a new bus socket or sentinel file is seen.
/etc is never mounted whole, because uid 0 could read the keys in it.
*/}}
{{- define "rota.hostMounts" -}}
{{- $auto := has "auto" .sources }}
{{- $flatcar := or $auto (has "update-engine" .sources) }}
{{- $coreos := or $auto .fleetLock.enabled }}
{{- $sentinel := "" }}
{{- if or $auto (has "sentinel" .sources) }}
{{- $sentinel = dir .sentinelFile }}
sentinel: {path: {{ $sentinel | quote }}, type: DirectoryOrCreate}
{{- end }}
{{- /* The container runtime follows the symlink on the host. */}}
os-release: {path: /etc/os-release, type: File}
{{- if and (ne $sentinel "/run") (or $flatcar $coreos (eq .rebootMethod "logind")) }}
dbus: {path: /run/dbus, type: DirectoryOrCreate}
{{- end }}
{{- if $flatcar }}
{{- if ne $sentinel "/run" }}
update-engine: {path: /run/update-engine, type: DirectoryOrCreate}
{{- end }}
{{- /*
update_engine makes this folder with mode 0600, which root cannot enter without a capability. So its files are mounted
singly, and it rewrites them in place. The folder is mounted only to make sure that they can be created.
*/}}
update-engine-prefs: {path: /var/lib/update_engine/prefs, type: DirectoryOrCreate, at: /mnt/unused}
update-engine-response: {path: /var/lib/update_engine/prefs/full-response, type: FileOrCreate}
update-engine-version: {path: /var/lib/update_engine/prefs/previous-version, type: FileOrCreate}
flatcar-config: {path: /etc/flatcar, type: DirectoryOrCreate}
{{- /* Not /usr/share/flatcar, which cannot be created where /usr is read-only. */}}
flatcar-defaults: {path: /usr/share, type: Directory}
{{- end }}
{{- if $coreos }}
zincati-config: {path: /etc/zincati/config.d, type: DirectoryOrCreate}
{{- if ne $sentinel "/run" }}
zincati-overrides: {path: /run/zincati/config.d, type: DirectoryOrCreate}
{{- end }}
{{- /* Not /usr/lib/zincati, for the same reason as /usr/share. */}}
zincati-defaults: {path: /usr/lib, type: Directory}
{{- end }}
{{- if or $flatcar $coreos }}
unit-masks: {path: /etc/systemd/system, type: DirectoryOrCreate}
{{- end }}
{{- if .fleetLock.enabled }}
machine-id: {path: /etc/machine-id, type: File}
{{- end }}
{{- end }}
