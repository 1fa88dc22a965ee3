import { DETACHED } from "../shared/api/names.ts";
import type { Slot } from "../shared/api/slot.ts";
import { messageOf } from "../shared/errors.ts";
import { keyOf } from "../shared/kube/objects.ts";
import { Nodes, Pods } from "../shared/kube/resources.ts";
import { settleStray } from "../shared/marks/stray-pods.ts";
import type { NodeInfo } from "../shared/model/cluster/node.ts";
import { isTerminating, type PodInfo } from "../shared/model/cluster/pod.ts";
import { inParallel } from "../shared/parallel.ts";
import { plainText } from "../shared/text.ts";
import { isOrphaned } from "./planner/fleet/stalls.ts";
import type { Round, Task, Term } from "./round.ts";

const RETRY_INTERVAL = 10_000;

/** The detached pods that no running turn answers for. */
export function straysOf(
  detached: Iterable<PodInfo>,
  slots: readonly Slot[],
  nodes: ReadonlyMap<string, NodeInfo>,
): PodInfo[] {
  const isOwner = (slot: Slot, { node, detachment }: PodInfo): boolean =>
    slot.holder === node && slot.grant?.id === detachment?.turn && !isOrphaned(slot, nodes.get(node));
  return [...detached].filter((pod) => !isTerminating(pod) && !slots.some((slot) => isOwner(slot, pod)));
}

/** Settles the pods that a surge left behind, because its Node was deleted or its agent is gone. */
export class StrayPods implements Task {
  readonly name = "stray pods";
  readonly pause = 500;
  readonly #term: Term;
  /** By pod, so that one which is refused neither holds up the others nor costs requests in every round. */
  readonly #retryAt = new Map<string, number>();

  constructor(term: Term) {
    this.#term = term;
  }

  async run({ snapshot: { cluster, slots, nodes } }: Round): Promise<number | undefined> {
    const { api, clock, view } = this.#term;
    for (const [uid, time] of this.#retryAt) if (time <= clock.monotonic()) this.#retryAt.delete(uid);
    const due = straysOf(cluster.detached, slots, nodes).filter(({ uid }) => !this.#retryAt.has(uid));
    if (due.length > 0) {
      // The pods' watch may be ahead of the slots' and the Nodes'.
      await view.slots.refresh();
      await inParallel(new Set(due.flatMap(({ node }) => node || [])), async (name) =>
        view.nodes.observe(await api.get(Nodes, { name })),
      );
      await inParallel(straysOf(due, [...view.slots.items.values()], nodes), (pod) => this.#settle(pod));
    }
    return this.#retryAt.size > 0 ? clock.now() + RETRY_INTERVAL : undefined;
  }

  async #settle(pod: PodInfo): Promise<void> {
    const { api, clock, log, recorder } = this.#term;
    try {
      const outcome = await settleStray(api, pod, pod.detachment?.turn ?? "");
      if (outcome) log.info({ pod: keyOf(pod), outcome }, "Settled a detached pod whose turn is over");
    } catch (error) {
      this.#retryAt.set(pod.uid, clock.monotonic() + RETRY_INTERVAL);
      const message = `Rota cannot undo the surge that ${DETACHED} records, so nothing owns this pod: ${plainText(messageOf(error), 400)} Delete the pod if it is not needed.`;
      recorder.record({ resource: Pods, object: pod, type: "Warning", reason: "StillDetached", message, occasion: "" });
    }
  }
}
