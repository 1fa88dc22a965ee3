# bootc, with stage-only.conf beside this file, and the script and the timer in ../own-folder.
agent:
  sources: [sentinel]
  sentinelFile: /run/rota/reboot-required
