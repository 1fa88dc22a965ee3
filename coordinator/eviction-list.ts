import { EVICTIONS_CONFIG_MAP } from "../shared/api/names.ts";
import type { Slot } from "../shared/api/slot.ts";
import type { Patch } from "../shared/kube/api.ts";
import { keyOf } from "../shared/kube/objects.ts";
import { ConfigMaps } from "../shared/kube/resources.ts";
import { isResident, type PodInfo } from "../shared/rules/pods.ts";
import type { Job } from "./failure-log.ts";
import type { Round, Task, Term } from "./round.ts";

/** By node, a line for each pod. The admission policy `rota-agent-eviction-listed` reads this format. */
type Lists = Record<string, string>;

/** A ConfigMap may hold 1 MiB. The drains that do not fit are only slower. */
const MOST_CHARACTERS = 900_000;
/** A drain would otherwise cost a write for each pod that leaves. */
const REMOVAL_INTERVAL = 5_000;
const LISTING: Job = { what: `list pods in the ConfigMap ${EVICTIONS_CONFIG_MAP}, so evictions may be slow` };

export function evictionListsOf(slots: readonly Slot[], podsOn: (node: string) => readonly PodInfo[]): Lists {
  const lists: Lists = {};
  let room = MOST_CHARACTERS;
  for (const slot of slots.filter(isBeforeEndOfDrain)) {
    const lines = podsOn(slot.holder).flatMap((pod) => (isResident(pod) ? [] : `${keyOf(pod)} ${pod.uid}\n`));
    const list = `\n${lines.sort().join("")}`;
    room -= slot.holder.length + list.length;
    if (lines.length > 0 && room >= 0) lists[slot.holder] = list;
  }
  return lists;
}

function isBeforeEndOfDrain({ state, turn }: Slot): boolean {
  return state === "Offered" || (state === "Accepted" && ["BeforeReboot", "Draining"].includes(turn?.phase ?? ""));
}

function hasMore(lists: Lists, than: Lists): boolean {
  return Object.entries(lists).some(([node, list]) => {
    const known = new Set(than[node]?.split("\n"));
    return list.split("\n").some((line) => !known.has(line));
  });
}

function patchTo(wanted: Lists, stored: Lists): Patch | undefined {
  if (!hasMore(wanted, stored) && !hasMore(stored, wanted)) return undefined;
  return { data: { ...Object.fromEntries(Object.keys(stored).map((node) => [node, null])), ...wanted } };
}

/**
 * Tells admission which pods are on the nodes that are about to drain. For a pod that is not listed, the API server
 * has to go through every pod of the namespace. Nothing waits for this.
 */
export class EvictionLists implements Task {
  readonly name = "eviction lists";
  readonly pause = 20;
  readonly #term: Term;
  /** Undefined until this term has looked. */
  #stored?: Lists;
  /** On the monotonic clock. */
  #storedAt = Number.NEGATIVE_INFINITY;

  constructor(term: Term) {
    this.#term = term;
  }

  async run({ snapshot: { slots, workloads } }: Round): Promise<number | undefined> {
    const { api, clock, failures, namespace } = this.#term;
    const wanted = evictionListsOf(slots, (node) => workloads.on(node).pods);
    if (this.#stored && !hasMore(wanted, this.#stored)) {
      if (!hasMore(this.#stored, wanted)) return undefined;
      const wait = this.#storedAt + REMOVAL_INTERVAL - clock.monotonic();
      if (wait > 0) return clock.now() + wait;
    }
    await failures.attempt(LISTING, async () => {
      this.#stored = undefined;
      // Without the admission policies there is no such ConfigMap, and this writes nothing.
      await api.update(ConfigMaps, { namespace, name: EVICTIONS_CONFIG_MAP }, ({ data }) =>
        patchTo(wanted, data ?? {}),
      );
      [this.#stored, this.#storedAt] = [wanted, clock.monotonic()];
    });
    return undefined;
  }
}
