import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { because } from "../../shared/api/causes.ts";
import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { readSettings, resolveOnHost } from "./files.ts";
import type { HostObstacle } from "./host.ts";
import { readUpdateConf } from "./os-release.ts";

/** Written by a locksmithd that may reboot, and left behind when it stops. */
const STATE_FILE = "/run/update-engine/coordinator.conf";
const UNIT_FOLDERS = ["/etc/systemd/system", "/run/systemd/system"];

export async function locksmithObstacles(hostRoot: string): Promise<HostObstacle[]> {
  const rival = (message: string): HostObstacle => ({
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
  for (const folder of UNIT_FOLDERS) if (await isMaskedIn(hostRoot, folder)) return false;
  return (await readUpdateConf(hostRoot)).REBOOT_STRATEGY !== "off";
}

async function isMaskedIn(hostRoot: string, folder: string): Promise<boolean> {
  try {
    return (await readlink(join(await resolveOnHost(hostRoot, folder), "locksmithd.service"))) === "/dev/null";
  } catch {
    return false;
  }
}
