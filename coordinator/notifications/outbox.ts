import * as z from "zod";
import { OUTBOX, OUTBOX_LEASE_PREFIX } from "../../shared/api/names.ts";
import { bytesOf, readAnnotation } from "../../shared/json.ts";
import { Leases } from "../../shared/kube/resources.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { annotateLease } from "../lease-records.ts";
import type { News, Told } from "./news.ts";

/** Both parts go in one write, so whatever counts as told has either been delivered or is still in the queue. */
export interface Outbox {
  told: Told;
  queue: News[];
}

export interface OutboxStore {
  /** Undefined if there is none, or it cannot be understood. */
  load(): Promise<Outbox | undefined>;
  save(outbox: Outbox): Promise<void>;
}

/** Of the 256 KiB that an object's annotations may take. */
const MOST_BYTES = 240 * 1024;

const Times = z.record(z.string(), z.string());
const StoredOutbox = z.object({
  told: z.object({ rolling: Times, standing: z.array(z.string()), aborts: Times, abortsUntil: z.string() }),
  queue: z.array(
    z.looseObject({ id: z.string(), event: z.string(), time: z.string(), title: z.string(), message: z.string() }),
  ),
});

/** A Lease for each sink, which the coordinator has the right to write. Nobody holds it. */
export function leaseOutbox({ api, namespace }: Pick<Runtime, "api" | "namespace">, sink: string): OutboxStore {
  const key = { namespace, name: OUTBOX_LEASE_PREFIX + sink };
  return {
    async load() {
      const text = (await api.get(Leases, key))?.metadata.annotations?.[OUTBOX];
      return readAnnotation(StoredOutbox, text).value as Outbox | undefined;
    },
    async save({ told, queue }) {
      let room = MOST_BYTES - bytesOf(told);
      const tooOld = queue.findLastIndex((news) => {
        room -= bytesOf(news);
        return room < 0;
      });
      await annotateLease(api, key, { [OUTBOX]: JSON.stringify({ told, queue: queue.slice(tooOld + 1) }) });
    },
  };
}
