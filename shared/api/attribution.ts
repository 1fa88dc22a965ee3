import * as z from "zod";
import { readAnnotation } from "../json.ts";
import type { Labels } from "../kube/objects.ts";
import { plainText } from "../text.ts";
import { HOLD, MAINTENANCE, REBOOT_REQUESTED } from "./names.ts";

/** Who did something with `rota`, as the API server names them, and why. It informs; only the audit log proves. */
export interface Attribution {
  by: string;
  reason?: string;
  at: string;
}

/** The Node annotations that `rota` sets for people. Each has its attribution beside it, in `<key>-by`. */
export const ATTRIBUTED_KEYS = [HOLD, REBOOT_REQUESTED, MAINTENANCE] as const;
export type AttributedKey = (typeof ATTRIBUTED_KEYS)[number];

const Text = z.string().transform((text) => plainText(text));
/** `of` is the value that it is about, so that a later edit by someone else is not put down to this person. */
export const StoredAttribution = z.object({ by: Text, reason: Text.optional(), at: z.iso.datetime(), of: z.string() });

export function attributionKeyOf(key: AttributedKey): string {
  return `${key}-by`;
}

/** For a merge patch: the annotation with its attribution, or the removal of both. */
export function attributed(
  key: AttributedKey,
  set?: { value: string; who: Attribution },
): Record<string, string | null> {
  const record = set ? JSON.stringify({ ...set.who, of: set.value }) : null;
  return { [key]: set?.value ?? null, [attributionKeyOf(key)]: record };
}

export function attributionOf(annotations: Labels | undefined, key: AttributedKey): Attribution | undefined {
  const { of, ...who } = readAnnotation(StoredAttribution, annotations?.[attributionKeyOf(key)]).value ?? {};
  return of !== undefined && of === annotations?.[key] ? (who as Attribution) : undefined;
}

/** For a merge patch: the removal of each attribution whose annotation was since removed or edited without `rota`. */
export function staleAttributions(annotations: Labels = {}): Record<string, null> | undefined {
  const stale = ATTRIBUTED_KEYS.filter(
    (key) => attributionKeyOf(key) in annotations && !attributionOf(annotations, key),
  );
  return stale.length > 0 ? Object.fromEntries(stale.map((key) => [attributionKeyOf(key), null])) : undefined;
}

/** " by alice", or nothing if that is not known. */
export function byWhom(by: string | undefined): string {
  return by ? ` by ${plainText(by)}` : "";
}

/** " by alice: incident", with whichever parts are known. */
export function whoAndWhy({ by, reason }: { by?: string; reason?: string }): string {
  return `${byWhom(by)}${reason ? `: ${plainText(reason)}` : ""}`;
}
