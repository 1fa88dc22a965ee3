import { changedAt, listHostFolder, readHostFile } from "../files.ts";
import type { SourceReading } from "../host.ts";
import { REBOOT_REQUIRED } from "../sentinel.ts";

const DROP_INS = "/etc/systemd/system/systemd-sysupdate.service.d";
const SENTINEL_PATH = /\/run\/(?:[\w.-]{1,64}\/)?reboot-required/g;

/**
 * A file by which sysext updates ask for a reboot, and which is not the agent's sentinel. Its usual mounts hide the
 * file itself, but not the drop-in that writes it.
 */
export async function unheardSentinel(
  hostRoot: string,
  engine: SourceReading,
  sentinelFile: string | undefined,
): Promise<string | undefined> {
  const isEnginesOwn =
    engine.partition !== undefined || engine.obstacles?.some(({ cause }) => cause === "UpdateInProgress");
  const isTouched = !sentinelFile && !isEnginesOwn && (await changedAt(hostRoot, REBOOT_REQUIRED).catch(() => false));
  if (isTouched) return REBOOT_REQUIRED;
  for (const name of await listHostFolder(hostRoot, DROP_INS).catch(() => [])) {
    const text = name.endsWith(".conf") ? await readHostFile(hostRoot, `${DROP_INS}/${name}`).catch(() => "") : "";
    const files = text.replace(/^[ \t]*[#;].*/gm, "").match(SENTINEL_PATH) ?? [];
    if (!files.some((file) => sentinelFile?.endsWith(file)) && files[0]) return files[0];
  }
  return undefined;
}
