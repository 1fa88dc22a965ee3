import { UserError } from "../shared/errors.ts";
import { NEVER } from "../shared/time/alarm.ts";
import { parseDuration } from "../shared/time/duration.ts";

/** How long `--wait` may take, in milliseconds. */
export function timeoutOf({ wait, timeout }: { wait?: boolean; timeout?: string }): number {
  if (timeout !== undefined && !wait) throw new UserError("--timeout bounds --wait. Add --wait, or leave it out.");
  return timeout === undefined ? NEVER : parseDuration(timeout);
}
