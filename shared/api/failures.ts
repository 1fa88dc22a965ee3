import * as z from "zod";
import { readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Lease } from "../kube/objects.ts";
import { FAILURES } from "./names.ts";
import { Time } from "./record-fields.ts";

/**
 * What the leader keeps failing to do (G7). It goes on the leader's Lease, because the status that should show it may
 * be the very thing that cannot be written, and nobody leads without writing that Lease.
 */
const Failure = z.object({
  /** Whom it concerns. With neither, everyone. */
  node: z.string().optional(),
  policy: z.string().optional(),
  message: z.string(),
  unblockedBy: z.string(),
  since: Time,
});
export type Failure = z.output<typeof Failure>;

const StoredFailures = z.object({ by: z.string(), failures: z.array(Failure) });

/** An earlier leader's list says nothing about the present one. */
export function failuresOn(lease: Lease | undefined): Failure[] {
  const { value } = readAnnotation(StoredFailures, lease?.metadata.annotations?.[FAILURES]);
  return value && value.by === lease?.spec?.holderIdentity ? value.failures : [];
}

export function failuresPatch(by: string, failures: readonly Failure[]): Patch {
  return { metadata: { annotations: { [FAILURES]: failures.length > 0 ? JSON.stringify({ by, failures }) : null } } };
}
