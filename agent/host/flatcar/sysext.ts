import type { HostWarning } from "../../../shared/api/node-reboot.ts";
import { changedAt, listHostFolder, readHostFile } from "../files.ts";
import type { SourceReading } from "../host.ts";
import { REBOOT_REQUIRED } from "../sentinel.ts";

const DROP_INS = "/etc/systemd/system/systemd-sysupdate.service.d";

const UNHEARD: HostWarning = {
  cause: "SentinelUnheard",
  message: `Sysext updates ask for a reboot with ${REBOOT_REQUIRED}, which the source update-engine does not hear.`,
  unblockedBy: "Use --reboot-source auto, which is the chart's agent.sources: [auto].",
};

/** For an agent with no sentinel. Its usual mounts hide the file itself, but not the drop-in that writes it. */
export async function sysextWarnings(hostRoot: string, engine: SourceReading): Promise<HostWarning[]> {
  try {
    const isEnginesOwn =
      engine.partition !== undefined || engine.obstacles?.some(({ cause }) => cause === "UpdateInProgress");
    if (!isEnginesOwn && (await changedAt(hostRoot, REBOOT_REQUIRED))) return [UNHEARD];
    for (const name of await listHostFolder(hostRoot, DROP_INS)) {
      const text = name.endsWith(".conf") ? await readHostFile(hostRoot, `${DROP_INS}/${name}`).catch(() => "") : "";
      if (/^[ \t]*[^#;\s].*\/run\/reboot-required/m.test(text)) return [UNHEARD];
    }
    return [];
  } catch {
    return [];
  }
}
