# SUSE and openSUSE, where zypper writes the sentinel.
# For transactional-update, install transactional-update.conf instead, and leave sentinelFile at its default.
agent:
  sources: [sentinel]
  sentinelFile: /run/reboot-needed
