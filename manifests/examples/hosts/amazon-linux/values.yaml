# Amazon Linux 2023, after: dnf install smart-restart
agent:
  sources: [sentinel]
  sentinelFile: /run/smart-restart/reboot-hint-marker
