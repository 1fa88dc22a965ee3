import * as z from "zod";
import { SPARE_ASKS, SPARE_LEASE } from "../../shared/api/names.ts";
import { readAnnotation } from "../../shared/json.ts";
import { Leases } from "../../shared/kube/resources.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { annotateLease } from "../lease-records.ts";

/** One node's request for spare capacity. Having given up, it has no placeholder left to say so. */
const CapacityAsk = z.object({
  node: z.string(),
  askedAt: z.number(),
  gaveUpAt: z.number().optional(),
  /** How many times in a row it has given up. */
  misses: z.int().min(0),
});
export type CapacityAsk = z.output<typeof CapacityAsk>;

type Home = Pick<Runtime, "api" | "namespace">;

/** Undefined if the record cannot be understood. */
export async function loadAsks({ api, namespace }: Home): Promise<CapacityAsk[] | undefined> {
  const lease = await api.get(Leases, { namespace, name: SPARE_LEASE });
  if (!lease) return [];
  return readAnnotation(z.array(CapacityAsk), lease.metadata.annotations?.[SPARE_ASKS]).value;
}

/** On a Lease that nobody holds, and that exists only while there is an ask. */
export async function saveAsks({ api, namespace }: Home, asks: readonly CapacityAsk[]): Promise<void> {
  const key = { namespace, name: SPARE_LEASE };
  if (asks.length === 0) return api.delete(Leases, key);
  await annotateLease(api, key, { [SPARE_ASKS]: JSON.stringify(asks) });
}
