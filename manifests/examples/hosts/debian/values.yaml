# Debian and Ubuntu, with 99-rota.conf beside this file. Their unattended-upgrades writes the sentinel.
agent:
  sources: [sentinel]
  sentinelFile: /run/reboot-required
