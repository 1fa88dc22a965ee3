# Debian and Ubuntu, with 99-rota.conf beside this file, and the script and the timer in ../own-folder.
agent:
  sources: [sentinel]
  sentinelFile: /run/rota/reboot-required
