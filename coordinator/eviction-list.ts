import { EVICTABLE, EVICTIONS_ACCOUNT } from "../shared/api/names.ts";
import type { Slot } from "../shared/api/slot.ts";
import { keyOf } from "../shared/kube/objects.ts";
import { ServiceAccounts } from "../shared/kube/resources.ts";
import { unless } from "../shared/kube/transport.ts";
import { isResident, type PodInfo } from "../shared/model/cluster/pod.ts";
import type { Job } from "./failure-log.ts";
import type { Round, Task, Term } from "./round.ts";

/** An object's annotations may take 256 KiB. The evictions that do not fit are only slower. */
const MOST_CHARACTERS = 240_000;
/** A drain would otherwise cost a write for each pod that leaves. */
const REMOVAL_INTERVAL = 5_000;
const LISTING: Job = { what: `list pods on the ServiceAccount ${EVICTIONS_ACCOUNT}, so evictions may be slow` };

/** A line for each pod. The admission policy `rota-agent-eviction-listed` reads this format. */
export function evictablePods(slots: readonly Slot[], podsOn: (node: string) => readonly PodInfo[]): Set<string> {
  const lines = new Set<string>();
  let room = MOST_CHARACTERS;
  for (const pod of slots.filter(isBeforeEndOfDrain).flatMap(({ holder }) => podsOn(holder))) {
    if (isResident(pod)) continue;
    const line = `${pod.node} ${keyOf(pod)} ${pod.uid}`;
    room -= line.length + 1;
    if (room >= 0) lines.add(line);
  }
  return lines;
}

export function listPatch(lines: ReadonlySet<string>): { metadata: object } {
  return { metadata: { annotations: { [EVICTABLE]: lines.size > 0 ? `\n${[...lines].join("\n")}\n` : null } } };
}

function isBeforeEndOfDrain({ state, turn }: Slot): boolean {
  return state === "Offered" || (state === "Accepted" && ["BeforeReboot", "Draining"].includes(turn?.phase ?? ""));
}

/**
 * Tells admission which pods are on the nodes that are about to drain. For a pod that is not listed, the API server
 * has to go through every pod of the namespace. Nothing waits for this.
 */
export class EvictionList implements Task {
  readonly name = "eviction list";
  readonly pause = 20;
  readonly #term: Term;
  /** Undefined while this term does not know. `at` is on the monotonic clock. */
  #stored?: { lines: Set<string>; at: number };

  constructor(term: Term) {
    this.#term = term;
  }

  async run({ snapshot: { slots, cluster } }: Round): Promise<number | undefined> {
    const { api, clock, failures, namespace } = this.#term;
    const lines = evictablePods(slots, (node) => cluster.on(node).pods);
    const stored = this.#stored;
    if (stored && [...lines].every((line) => stored.lines.has(line))) {
      if (lines.size === stored.lines.size) return undefined;
      const wait = stored.at + REMOVAL_INTERVAL - clock.monotonic();
      if (wait > 0) return clock.now() + wait;
    }
    await failures.attempt(LISTING, async () => {
      this.#stored = undefined;
      // Without the admission policies there is no such account.
      await unless(api.patch(ServiceAccounts, { namespace, name: EVICTIONS_ACCOUNT }, listPatch(lines)), 404);
      this.#stored = { lines, at: clock.monotonic() };
    });
    return undefined;
  }
}
