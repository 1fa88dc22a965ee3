import { dirname, join } from "node:path";
import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { changedAt, resolveOnHost } from "./files.ts";
import type { SourceReading } from "./host.ts";
import type { Source } from "./source.ts";

/** The file that Debian's packages, bootc, update_engine and Flatcar's sysext updates all write. */
export const REBOOT_REQUIRED = "/run/reboot-required";
/** `bootc upgrade --download-only` writes that file too, though a reboot would only discard its update. This is beside it. */
const LOCKED_DEPLOYMENT = "ostree/staged-deployment-locked";

/** A file whose existence asks for a reboot. Polled, since inotify watches run out on busy nodes. */
export function sentinelSource(hostRoot: string, file: string): Source<SourceReading> {
  const topFolder = file.split("/").slice(0, -1).find(Boolean) ?? "/";
  const isLockedUpdate = async (): Promise<boolean> =>
    file.endsWith(REBOOT_REQUIRED) && (await changedAt(hostRoot, join(dirname(file), LOCKED_DEPLOYMENT))) !== undefined;
  return {
    lifetime: () => SECOND,
    async read() {
      try {
        const touchedAt = await changedAt(hostRoot, file);
        if (touchedAt !== undefined && !(await isLockedUpdate()))
          return { source: "sentinel", state: "Needed", touchedAt };
        // Without the mount the file would be missing for ever, which must not read as "up to date".
        await resolveOnHost(hostRoot, topFolder);
        return { source: "sentinel", state: "NotNeeded" };
      } catch (error) {
        const fix = `Mount the host's folder under ${hostRoot}, or correct --sentinel-file.`;
        const problem = `Cannot look for ${file} (${plainText(messageOf(error))}). ${fix}`;
        return { source: "sentinel", state: "Unreadable", problem };
      }
    },
  };
}
