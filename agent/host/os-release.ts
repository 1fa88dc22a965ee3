import { plainText } from "../../shared/text.ts";
import { readSettings } from "./files.ts";

/** As long as a label's value. */
const MAX_NAME_LENGTH = 63;

export interface OsRelease {
  os?: string;
  version?: string;
  variant?: string;
  isOstree?: boolean;
}

/** Empty if it cannot be read. */
export async function readOsRelease(hostRoot: string): Promise<OsRelease> {
  try {
    const values =
      (await readSettings(hostRoot, "/etc/os-release")) ?? (await readSettings(hostRoot, "/usr/lib/os-release")) ?? {};
    const ostreeVersion = values.OSTREE_VERSION || (values.VARIANT_ID === "coreos" ? values.IMAGE_VERSION : undefined);
    return {
      os: plainName(values.ID),
      // Fedora CoreOS keeps one VERSION_ID for half a year of updates, each of which would look like a rollback.
      version: plainName(ostreeVersion || values.VERSION_ID),
      variant: plainName(values.VARIANT_ID),
      isOstree: Boolean(ostreeVersion),
    };
  } catch {
    return {};
  }
}

/** Flatcar's update settings: the machine's own over the image's. */
export async function readUpdateConf(hostRoot: string): Promise<Record<string, string>> {
  return {
    ...(await readSettings(hostRoot, "/usr/share/flatcar/update.conf")),
    ...(await readSettings(hostRoot, "/etc/flatcar/update.conf")),
  };
}

export function plainName(text: string | undefined): string | undefined {
  return plainText(text ?? "", MAX_NAME_LENGTH) || undefined;
}
