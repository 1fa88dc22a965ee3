# SUSE and openSUSE, with the script and the timer in ../own-folder.
# For transactional-update, also install transactional-update.conf.
agent:
  sources: [sentinel]
  sentinelFile: /run/rota/reboot-required
