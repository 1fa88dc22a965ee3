import { EventEmitter } from "node:events";
import type { Deployment, KubeObject, Node, Pod } from "../../../shared/kube/objects.ts";
import { ApiError, type Request } from "../../../shared/kube/transport.ts";
import { KINDS } from "./apps.ts";
import { mergePatch, replaced } from "./merge-patch.ts";
import { appOf, budgetStatusOf, isReady } from "./pods.ts";
import { selects } from "./selectors.ts";
import type { Actor, Plural, Store } from "./store.ts";
import { type Timeline, timestamp } from "./timeline.ts";

type Body = KubeObject & { status?: unknown };

/** Rota's longest wait before it tries a failed call again, and a little more. */
export const LONGEST_RETRY = 11_000;

/** The words of every such refusal, by which it is found wherever Rota shows it. */
export const DENIAL = "a rule forbids it";

/** A rule that refuses some requests for as long as it is in force. */
export interface Refusal {
  applies(request: Request, by: Actor): boolean;
  /** Whether this node's turn needs what is refused. */
  touches(node: string): boolean;
  /** Whether it keeps a node from coming back, or a slot from being freed, whatever Rota does. */
  pins(): boolean;
  isLasting: boolean;
  /** The last request that it refused. */
  met?: string;
}

export function refusal(code: number, message: string): ApiError {
  return new ApiError({ code, message });
}

/** The API server's verbs over the store. Its admission is only a fault, so nothing but Rota itself keeps the guarantees. */
export class ApiServer extends EventEmitter<{
  read: [Request, Actor];
  evicted: [Pod, Actor];
  refused: [Refusal, what: string, Actor];
}> {
  /** Nodes whose pods a PDB protects for the moment. */
  readonly protectedNodes = new Set<string>();
  readonly refusals = new Set<Refusal>();
  /** What Rota asked for and the model lacks. Rota would only retry, so the run has to fail on it. */
  unmodelled?: string;
  readonly #store: Store;
  readonly #timeline: Timeline;
  #lastRefusedAt = Number.NEGATIVE_INFINITY;

  constructor(store: Store, timeline: Timeline) {
    super();
    this.#store = store;
    this.#timeline = timeline;
  }

  /** No rule has refused anyone for so long that nobody is still backing off. */
  get hasBeenOpen(): boolean {
    return this.#timeline.now - this.#lastRefusedAt > LONGEST_RETRY;
  }

  lift(refusal: Refusal): void {
    if (this.refusals.delete(refusal) && refusal.isLasting)
      this.#timeline.note("OVER", refusal.met ?? "a refusal that nobody met");
  }

  /** Begins the pod's grace period. */
  terminate(pod: Pod, by: Actor): void {
    const metadata = { deletionTimestamp: timestamp(this.#timeline.wall + 5_000), deletionGracePeriodSeconds: 5 };
    this.#store.patch("pods", pod.metadata.name, { metadata }, by);
  }

  /** Returns a refusal, rather than throwing it. */
  serve(request: Request, by: Actor): unknown {
    const { method, name, subresource } = request;
    const plural = request.plural as Plural | undefined;
    if (!plural) return discoveryOf(request.apiVersion);
    if (request.plural === "selfsubjectaccessreviews") return { status: { allowed: true } };
    for (const rule of this.refusals) {
      if (!rule.applies(request, by)) continue;
      this.#lastRefusedAt = this.#timeline.now;
      const what = `${method} ${[plural, name, subresource].filter(Boolean).join("/")}`;
      rule.met = `${by.name} is refused ${what}`;
      this.emit("refused", rule, what, by);
      return refusal(403, `admission webhook "example.com" denied the request: ${DENIAL}`);
    }
    if (method === "GET") this.emit("read", request, by);
    if (method === "GET" && !name) return this.#list(plural, request);
    const body = request.body as Body;
    if (method === "POST" && !name) {
      const { generateName } = body.metadata as { generateName?: string };
      const metadata = { namespace: request.namespace, ...body.metadata };
      if (generateName) metadata.name = `${generateName}${this.#store.version}`;
      if (!metadata.name) this.unmodelled = `POST ${plural}`;
      if (this.#store.get(plural, metadata.name)) return refusal(409, "already exists");
      const isPlaceholder = plural === "pods" && (body as Pod).spec.priorityClassName === "rota-spare";
      const admitted = isPlaceholder && { spec: { ...(body as Pod).spec, priority: -5 }, status: { phase: "Pending" } };
      return this.#store.create(plural, { ...body, metadata, ...admitted }, by);
    }
    const current: Body | undefined = this.#store.get(plural, name ?? "");
    if (!current) return refusal(404, "not found");
    if (method === "GET") return subresource === "scale" ? scaleOf(current as Deployment) : current;

    type Options = { preconditions?: Partial<Body["metadata"]>; deleteOptions?: Options };
    const { preconditions } = (body as Options).deleteOptions ?? (body as Options);
    const { uid = current.metadata.uid, resourceVersion = current.metadata.resourceVersion } =
      preconditions ?? body.metadata ?? {};
    if (uid !== current.metadata.uid || resourceVersion !== current.metadata.resourceVersion)
      return refusal(409, "the object has been modified");
    if (subresource === "eviction") return this.#evict(current as Pod, by);
    if (method === "DELETE") return this.#store.delete(plural, current.metadata.name, by);
    const write = method === "PUT" ? replaced : mergePatch;
    if (subresource !== "status") {
      return this.#store.put(plural, write(current, { ...body, status: current.status }), by);
    }
    const status = write(current.status, body.status);
    return this.#store.put(plural, status === current.status ? current : ({ ...current, status } as Body), by);
  }

  #list(plural: Plural, request: Request): object {
    const metadata = { resourceVersion: String(this.#store.version) };
    const items = this.#store.all(plural).filter(selects(request));
    if (!request.asTable) return { metadata, items };
    if (plural !== "nodes") this.unmodelled = `a table of ${plural}`;
    const rows = (items as Node[]).map((node) => ({
      object: { metadata: node.metadata },
      cells: [
        node.metadata.name,
        `${isReady(node) ? "Ready" : "NotReady"}${node.spec?.unschedulable ? ",SchedulingDisabled" : ""}`,
      ],
    }));
    return { metadata, columnDefinitions: [{ name: "Name" }, { name: "Status" }], rows };
  }

  #evict(pod: Pod, by: Actor): unknown {
    if (pod.metadata.deletionTimestamp) return {};
    const { currentHealthy = 1, desiredHealthy = 0 } = budgetStatusOf(this.#store, appOf(pod)) ?? {};
    const { unhealthyPodEvictionPolicy } = this.#store.get("poddisruptionbudgets", appOf(pod))?.spec ?? {};
    const isCounted = isReady(pod) || (pod.status?.phase === "Running" && unhealthyPodEvictionPolicy !== "AlwaysAllow");
    const isNeeded = isCounted && currentHealthy - Number(isReady(pod)) < desiredHealthy;
    if (isNeeded || this.protectedNodes.has(pod.spec.nodeName ?? "")) {
      return new ApiError({ code: 429, message: "no budget", details: { causes: [{ reason: "DisruptionBudget" }] } });
    }
    this.emit("evicted", pod, by);
    this.terminate(pod, by);
    return {};
  }
}

function discoveryOf(apiVersion: string): object {
  const kinds = Object.entries(KINDS).filter(([, kind]) => kind.apiVersion === apiVersion);
  const resources = kinds.flatMap(([kind, { plural: name, hasScale }]) => [
    { name, kind, namespaced: true },
    ...(hasScale ? [{ name: `${name}/scale`, kind: "Scale", namespaced: true }] : []),
  ]);
  return { resources };
}

function scaleOf({ metadata, spec }: Deployment): object {
  return {
    metadata,
    spec: { replicas: spec.replicas },
    status: {
      selector: Object.entries(spec.selector?.matchLabels ?? {})
        .map((pair) => pair.join("="))
        .join(),
    },
  };
}
