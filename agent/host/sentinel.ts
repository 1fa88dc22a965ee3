import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { resolveOnHost, undefinedIfMissing } from "./files.ts";
import type { Source } from "./source.ts";

/** A file whose existence asks for a reboot. Polled, since inotify watches run out on busy nodes. */
export function sentinelSource(hostRoot: string, file: string): Source {
  const topFolder = file.split("/").slice(0, -1).find(Boolean) ?? "/";
  return {
    lifetime: () => SECOND,
    async read() {
      try {
        if (await resolveOnHost(hostRoot, file).catch(undefinedIfMissing))
          return { source: "sentinel", state: "Needed" };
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
