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

/** `os` is the ID in os-release. Where it is not Flatcar's, only rpm-ostree can have named a version. */
export function unstagingAdvice(os = "flatcar"): string {
  const afterwards = os === "fedora" ? " && systemctl try-restart zincati" : "";
  const ostree = `rpm-ostree cleanup --pending && rm -f /run/reboot-required${afterwards}`;
  return `To unstage it, run \`${os === "flatcar" || os === "coreos" ? UNSTAGE_FLATCAR : ostree}\` as root on the node.`;
}
