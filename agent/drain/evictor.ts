import { DRAIN } from "../../shared/api/names.ts";
import { messageOf } from "../../shared/errors.ts";
import { Cache, whole } from "../../shared/kube/cache.ts";
import { isReady, keyOf, type Pdb, type Pod } from "../../shared/kube/objects.ts";
import { Pdbs, Pods } from "../../shared/kube/resources.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { ApiError, hasCode } from "../../shared/kube/transport.ts";
import { ensure } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import type { TurnContext } from "../turn/context.ts";

/** For refusals that no watch will end, such as a webhook's. A PDB's is retried as soon as the PDB opens. */
const RETRY_INTERVAL = 2_000;

interface Attempt {
  retryAt: number;
  refusal?: unknown;
  /** The pod's and its PDBs' state when it was refused. */
  refusedIn?: string;
}

/** Evicts pods, and tries a refused one again the moment that its PDB may allow it. */
export class Evictor {
  readonly #context: TurnContext;
  readonly #attempts = new Map<string, Attempt>();
  /** By namespace, and only where a PDB has refused. */
  readonly #pdbs = new Map<string, Cache<Pdb>>();

  constructor(context: TurnContext) {
    this.#context = context;
  }

  /** Resolves to when to call again if nothing changes. */
  async evict(pods: readonly Pod[]): Promise<number> {
    const now = this.#context.clock.now();
    await inParallel(
      pods.filter((pod) => this.#isDue(pod, now)),
      (pod) => this.#try(pod),
    );
    return Math.min(...pods.map(({ metadata }) => this.#attempts.get(metadata.uid)?.retryAt ?? NEVER));
  }

  /** A refusal that waiting cannot change: RBAC forbids the eviction. */
  forbidden(pods: readonly Pod[]): string | undefined {
    const pod = pods.find(({ metadata }) => {
      const { refusal } = this.#attempts.get(metadata.uid) ?? {};
      const isWebhook = /admission webhook/.test(messageOf(refusal));
      return hasCode(refusal, 403) && !refusal.status.details?.causes?.length && !isWebhook;
    });
    return pod && this.refusalOf(pod);
  }

  refusalOf(pod: Pod): string | undefined {
    const { refusal } = this.#attempts.get(pod.metadata.uid) ?? {};
    if (refusal === undefined) return undefined;
    const subject = `Pod ${keyOf(pod.metadata)}`;
    const pdbs = this.#pdbsOver(pod).map(({ metadata }) => keyOf(metadata));
    if (isOverlap(refusal))
      return `${subject} cannot be evicted while several PDBs select it: ${listOf(pdbs, 5)}. Give it only one.`;
    if (isBudget(refusal)) return `${subject} cannot be evicted until PDB ${listOf(pdbs)} allows a disruption.`;
    if (refusal instanceof ApiError && refusal.hasCause("NamespaceTerminating"))
      return `${subject} goes when its namespace has been deleted.`;
    return `${subject} could not be evicted: ${plainText(messageOf(refusal), 400)}.`;
  }

  #isDue(pod: Pod, now: number): boolean {
    const attempt = this.#attempts.get(pod.metadata.uid);
    if (!attempt || now >= attempt.retryAt) return true;
    // Each eviction closes the PDB again, and that change is no reason to try all its other pods.
    const isShutIn = isReady(pod) && this.#pdbsOver(pod).some(({ status }) => status?.disruptionsAllowed === 0);
    return attempt.refusedIn !== undefined && attempt.refusedIn !== this.#stateOf(pod) && !isShutIn;
  }

  async #try(pod: Pod): Promise<void> {
    const { api, clock } = this.#context;
    const { name, namespace = "", uid } = pod.metadata;
    const refusedIn = this.#stateOf(pod);
    try {
      await api.post(Pods, pod.metadata, "eviction", {
        apiVersion: "policy/v1",
        kind: "Eviction",
        metadata: { name, namespace, labels: { [DRAIN]: "true" } },
        // A successor of the same name, perhaps on another node, is not ours to evict.
        deleteOptions: { preconditions: { uid } },
      });
      this.#attempts.set(uid, { retryAt: NEVER });
    } catch (refusal) {
      if (isBudget(refusal) || isOverlap(refusal)) await this.#watchPdbs(namespace);
      this.#attempts.set(
        uid,
        hasCode(refusal, 404) ? { retryAt: NEVER } : { retryAt: clock.now() + RETRY_INTERVAL, refusal, refusedIn },
      );
    }
  }

  async #watchPdbs(namespace: string): Promise<void> {
    const { signal, wake } = this.#context;
    if (this.#pdbs.has(namespace)) return;
    const cache = ensure(
      this.#pdbs,
      namespace,
      () => new Cache(this.#context, { resource: Pdbs, scope: { namespace }, project: whole, wake }),
    );
    // Listed before the refusal is reported, so that the report can name the PDB.
    const isListed = await cache.start(signal).catch(() => undefined);
    if (!isListed) void cache.run(signal);
  }

  #pdbsOver({ metadata }: Pod): Pdb[] {
    const pdbs = this.#pdbs.get(metadata.namespace ?? "")?.items.values() ?? [];
    return [...pdbs].filter(({ spec }) => matches(spec.selector, metadata.labels));
  }

  #stateOf(pod: Pod): string {
    return [pod, ...this.#pdbsOver(pod)].map(({ metadata }) => metadata.resourceVersion).join();
  }
}

function isBudget(error: unknown): boolean {
  return error instanceof ApiError && error.hasCause("DisruptionBudget");
}

/** Only the message tells this from any other 500. */
function isOverlap(error: unknown): boolean {
  return hasCode(error, 500) && error.message.includes("more than one PodDisruptionBudget");
}
