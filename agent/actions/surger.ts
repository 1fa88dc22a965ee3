import { messageOf } from "../../shared/errors.ts";
import type { Cache } from "../../shared/kube/cache.ts";
import { controllerOf, keyOf, type Pod } from "../../shared/kube/objects.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { hasCode } from "../../shared/kube/transport.ts";
import { type Detachment, detachmentOf, detachPatch } from "../../shared/marks/detached.ts";
import { settleStray } from "../../shared/marks/stray-pods.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainText } from "../../shared/text.ts";
import type { Facts } from "../facts/facts.ts";
import { failureKindOf } from "../sources/attempts.ts";
import type { WatchContext } from "../sources/context.ts";
import type { Effect } from "../turn/decision.ts";

/** How long a pod whose undoing was refused is left alone. */
const UNDO_INTERVAL = 5_000;

/** Takes pods from their ReplicaSets and gives them back, and keeps the refusals. */
export class Surger {
  readonly #context: WatchContext;
  readonly #pods: Cache<Pod>;
  readonly #detachments = new Map<string, { refusal?: string }>();
  readonly #undoneAt = new Map<string, number>();

  constructor(context: WatchContext, pods: Cache<Pod>) {
    this.#context = context;
    this.#pods = pods;
  }

  facts(): Pick<Facts, "detachments" | "justUndone"> {
    const now = this.#context.clock.monotonic();
    for (const [uid, at] of this.#undoneAt) if (now - at >= UNDO_INTERVAL) this.#undoneAt.delete(uid);
    return { detachments: this.#detachments, justUndone: new Set(this.#undoneAt.keys()) };
  }

  async detach({ surges }: Effect & { kind: "Detach" }): Promise<void> {
    await inParallel(surges, async ({ pod, detachment }) => {
      this.#detachments.set(pod.metadata.uid, { refusal: await this.#detach(pod, detachment) });
    });
  }

  async undo({ pods, keepsReplaced }: Effect & { kind: "UndoSurges" }): Promise<void> {
    const { api, clock, log } = this.#context;
    await inParallel(pods, async (pod) => {
      try {
        await settleStray(api, pod.metadata, detachmentOf(pod)?.turn ?? "", { label: "true", keepsReplaced });
      } catch (error) {
        // One team's pod must not keep the slot (G10). Once the turn is over, the coordinator goes on trying.
        if (failureKindOf(error) === "Unknown" && !hasCode(error, 429, 500)) throw error;
        log.warn({ pod: keyOf(pod.metadata), error: messageOf(error) }, "The API server refuses to undo a surge");
      }
      this.#undoneAt.set(pod.metadata.uid, clock.monotonic());
    });
    await this.#pods.refresh();
  }

  /** Resolves to the refusal, if there is one. */
  async #detach(pod: Pod, detachment: Detachment): Promise<string | undefined> {
    const isAsDecided = (current: Pod): boolean =>
      current.metadata.uid === pod.metadata.uid &&
      !current.metadata.deletionTimestamp &&
      controllerOf(current)?.uid === detachment.replicaSet.uid &&
      !detachmentOf(current);
    try {
      const after = await this.#context.api.update(Pods, pod, (current) =>
        isAsDecided(current) ? detachPatch(detachment, current.metadata.annotations) : undefined,
      );
      if (after) this.#pods.observe(after);
      else await this.#pods.refresh();
      return after && isAsDecided(after) ? "A mutating webhook undoes the change to the pod" : undefined;
    } catch (error) {
      if (failureKindOf(error) !== "Refused") throw error;
      return plainText(messageOf(error), 400);
    }
  }
}
