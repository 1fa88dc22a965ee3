import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { messageOf } from "../../../shared/errors.ts";
import { plainText } from "../../../shared/text.ts";
import { isMasked, readSettings } from "../files.ts";
import { readUpdateConf } from "../os-release.ts";

/** Written by a locksmithd that may reboot, and left behind when it stops. */
const STATE_FILE = "/run/update-engine/coordinator.conf";

export async function locksmithObstacles(hostRoot: string): Promise<Blocker[]> {
  const rival = (message: string): Blocker => ({
    ...because("RivalOnHost"),
    subject: "locksmithd",
    message,
    unblockedBy: "Run `systemctl mask --now locksmithd.service` on the node.",
  });
  try {
    return (await isActive(hostRoot)) ? [rival("locksmithd is active, and would reboot this node undrained.")] : [];
  } catch (error) {
    return [rival(`Cannot tell whether locksmithd is active: ${plainText(messageOf(error))}.`)];
  }
}

async function isActive(hostRoot: string): Promise<boolean> {
  const state = await readSettings(hostRoot, STATE_FILE);
  if (!state || state.STRATEGY === "off") return false;
  if (await isMasked(hostRoot, "locksmithd.service")) return false;
  return (await readUpdateConf(hostRoot)).REBOOT_STRATEGY !== "off";
}
