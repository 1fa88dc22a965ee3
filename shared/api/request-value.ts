import { iso } from "../time/clock.ts";
import { MAX_REQUEST_LENGTH } from "./names.ts";
import type { NodeRebootStatus } from "./node-reboot.ts";
import { readsAsNo } from "./switches.ts";

/** The values of `rota.dev/reboot-requested`. */

const SIGNATURE = " by rota request";
const FOR_VERSION = new RegExp(`^\\S+ for (\\S+)${SIGNATURE}$`);

/** New each time, and signed, so that `rota cleanup` can tell it from a value that someone else owns. */
export function requestValue(now: number, osVersion?: string): string {
  return `${iso(now)}${osVersion ? ` for ${osVersion}` : ""}${SIGNATURE}`;
}

export function isOwnRequest(value: string | undefined): boolean {
  return value?.endsWith(SIGNATURE) ?? false;
}

/** Set if the request is only for a reboot into this version or a later one. */
export function requestedVersionOf(value: string): string | undefined {
  return FOR_VERSION.exec(value)?.[1];
}

/** The value as the agent stores it, unless it reads as "no" or has had its reboot. */
export function unservedRequestOf(value: string | undefined, { servedRequest }: NodeRebootStatus): string | undefined {
  const asked = readsAsNo(value) ? undefined : value?.slice(0, MAX_REQUEST_LENGTH);
  return asked && asked !== servedRequest ? asked : undefined;
}
