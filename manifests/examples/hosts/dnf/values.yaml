# RHEL, Fedora, AlmaLinux and Rocky Linux, with the script and the timer beside this file.
# Leave dnf-automatic at "reboot = never".
agent:
  sources: [sentinel]
  sentinelFile: /run/rota/reboot-required
