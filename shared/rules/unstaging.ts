/**
 * Which partition Flatcar will boot is written only in the disk's partition table, which the agent cannot read. So
 * the commands that unstage an update end by touching this file, in a folder that the agent already has.
 */
export const UNSTAGED_FILE = "/run/update-engine/unstaged";

/** For a root shell. `-reset_status` alone would leave the update first in boot order. */
export const UNSTAGE_FLATCAR = [
  "update_engine_client -reset_status",
  'cgpt prioritize "$(rootdev -s /usr)"',
  "rm -f /run/reboot-required",
  `install -D /dev/null ${UNSTAGED_FILE}`,
].join(" && ");
