import { compareVersions, isAtMost, isNamedBy } from "./version-order.ts";

/** What `--os-version V` means: V or later. */

/** False for a version that is unknown, or numbered like another OS's. */
export function isAtLeast(version: string | undefined, wanted: string): boolean {
  if (version === undefined || isAtMost(version, wanted) === undefined) return false;
  return isNamedBy(version, wanted) || compareVersions(version, wanted) >= 0;
}

/** Whether a reboot from `running` into `staged` brings a node the wanted version. */
export function bringsVersion(running: string | undefined, staged: string | undefined, wanted: string): boolean {
  return !isAtLeast(running, wanted) && isAtLeast(staged, wanted);
}
