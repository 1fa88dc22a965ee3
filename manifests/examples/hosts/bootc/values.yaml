# bootc, with stage-only.conf beside this file. Keep this sentinel: the lock on an update is beside it in /run.
agent:
  sources: [sentinel]
  sentinelFile: /run/reboot-required
