import type { Labels } from "../kube/objects.ts";

/** Labels and annotations by which people turn something on. A template often renders "false" for one that is off. */

export const NO_WORDS = ["false", "no", "off", "0", "none", "disabled"];

export function readsAsNo(value: string | undefined): boolean {
  return value !== undefined && NO_WORDS.includes(value.trim().toLowerCase());
}

/** Undefined if the key is absent, or its value reads as "no". */
export function switchedOn(values: Labels | undefined, key: string): string | undefined {
  return readsAsNo(values?.[key]) ? undefined : values?.[key];
}
