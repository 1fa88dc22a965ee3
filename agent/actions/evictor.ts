import { messageOf } from "../../shared/errors.ts";
import { Cache, whole } from "../../shared/kube/cache.ts";
import { postEviction } from "../../shared/kube/eviction.ts";
import type { Pdb, Pod } from "../../shared/kube/objects.ts";
import { controllerOf } from "../../shared/kube/objects.ts";
import { Pdbs } from "../../shared/kube/resources.ts";
import { ApiError, hasCode } from "../../shared/kube/transport.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainText } from "../../shared/text.ts";
import type { EvictionAttempt, Facts } from "../facts/facts.ts";
import { evictionVersionsOf } from "../facts/pods.ts";
import type { WatchContext } from "../sources/context.ts";

type Refusal = NonNullable<EvictionAttempt["refusal"]>;

/** Evicts pods and keeps the answers. Where a PDB refuses it watches the PDBs, so that an opening is seen at once. */
export class Evictor {
  readonly #context: WatchContext;
  /** By pod UID. Undefined for an eviction that was taken. */
  readonly #refusals = new Map<
    string,
    (Omit<Refusal, "age" | "duration"> & { since: number; at: number }) | undefined
  >();
  /** By namespace. */
  readonly #pdbs = new Map<string, Cache<Pdb>>();

  constructor(context: WatchContext) {
    this.#context = context;
  }

  facts(): Pick<Facts, "evictions" | "pdbs"> {
    const now = this.#context.clock.monotonic();
    const evictions = new Map<string, EvictionAttempt>();
    for (const [uid, refusal] of this.#refusals)
      evictions.set(uid, { refusal: refusal && { ...refusal, age: now - refusal.at, duration: now - refusal.since } });
    return { evictions, pdbs: [...this.#pdbs.values()].flatMap(({ items }) => [...items.values()]) };
  }

  async evict(pods: readonly Pod[]): Promise<void> {
    const { pdbs } = this.facts();
    const answers: { pod: Pod; error: unknown }[] = [];
    // A set's members go in the order given, for one that is OrderedReady makes none again above a gap.
    const queueOf = (pod: Pod): string | undefined =>
      controllerOf(pod)?.kind === "StatefulSet" ? controllerOf(pod)?.uid : pod.metadata.uid;
    await inParallel(groupBy(pods, queueOf).values(), async (queue) => {
      for (const pod of queue) answers.push({ pod, error: await this.#evict(pod) });
    });
    // One time for all, or the first would be due again before a long batch has ended.
    const at = this.#context.clock.monotonic();
    for (const { pod, error } of answers) {
      const { uid } = pod.metadata;
      const told = { kind: refusalKindOf(error), message: plainText(messageOf(error), 400) };
      const since = this.#refusals.get(uid)?.since ?? at;
      this.#refusals.set(uid, error ? { ...told, versions: evictionVersionsOf(pod, pdbs), since, at } : undefined);
    }
  }

  /** Resolves to the refusal, if there is one. */
  async #evict(pod: Pod): Promise<unknown> {
    const { api } = this.#context;
    try {
      // Admission checks a pod that the coordinator has listed at once. Any other it must search the namespace for.
      await postEviction(api, pod, "listed").catch((error) => {
        if (!hasCode(error, 422)) throw error;
        return postEviction(api, pod, "true");
      });
      return undefined;
    } catch (error) {
      if (["Pdb", "SeveralPdbs"].includes(refusalKindOf(error))) await this.#watchPdbs(pod.metadata.namespace ?? "");
      return hasCode(error, 404) ? undefined : error;
    }
  }

  async #watchPdbs(namespace: string): Promise<void> {
    const { signal, wake } = this.#context;
    if (this.#pdbs.has(namespace)) return;
    const cache = new Cache(this.#context, { resource: Pdbs, scope: { namespace }, project: whole, wake });
    this.#pdbs.set(namespace, cache);
    // Listed before the refusal is reported, so that the report can name the PDB.
    const isListed = await cache.start(signal).catch(() => undefined);
    if (!isListed) void cache.run(signal);
  }
}

/** Only the API server's messages tell several PDBs from any other 500, and RBAC's 403 from a webhook's. */
function refusalKindOf(error: unknown): Refusal["kind"] {
  if (!(error instanceof ApiError)) return "Other";
  const { code, details } = error.status;
  if (error.hasCause("DisruptionBudget")) return "Pdb";
  if (error.hasCause("NamespaceTerminating")) return "NamespaceTerminating";
  if (code === 500 && error.message.includes("more than one PodDisruptionBudget")) return "SeveralPdbs";
  return code === 403 && !details?.causes?.length && !error.message.includes("admission webhook")
    ? "Forbidden"
    : "Other";
}
