import { iso } from "../../shared/time/clock.ts";

const SIGNATURE = " by rota request";

/** New each time, and signed, so that `rota cleanup` can tell it from a value that someone else owns. */
export function requestValue(now: number): string {
  return iso(now) + SIGNATURE;
}

export function isOwnRequest(value: string | undefined): boolean {
  return value?.endsWith(SIGNATURE) ?? false;
}
