import { EventEmitter } from "node:events";
import type { KubeObject, Node, Pod } from "../../../shared/kube/objects.ts";
import { ApiError, type Request } from "../../../shared/kube/transport.ts";
import { mergePatch, replaced } from "./merge-patch.ts";
import type { Actor, Plural, Store } from "./store.ts";
import { type Timeline, timestamp } from "./timeline.ts";

type Body = KubeObject & { status?: unknown };

const APPS = {
  resources: [
    { name: "replicasets", kind: "ReplicaSet", namespaced: true },
    { name: "replicasets/scale", kind: "Scale", namespaced: true },
  ],
};

export function refusal(code: number, message: string): ApiError {
  return new ApiError({ code, message });
}

export function isReady(object: Node | Pod | undefined): boolean {
  return object?.status?.conditions?.[0]?.status === "True";
}

export function selects({ namespace, query = {} }: Request): (object: KubeObject | undefined) => boolean {
  const [field, value] = query.fieldSelector?.split("=") ?? [];
  const [, label, values] = /^([\w./-]+)(?:(?:=| in \()([^)=]*)\)?)?$/.exec(query.labelSelector ?? "") ?? [];
  if (query.labelSelector && !label) throw new Error(`The model cannot read the selector ${query.labelSelector}`);
  const isAllowed = (text?: string) => text !== undefined && (values?.split(",").includes(text) ?? true);
  return (object) =>
    object !== undefined &&
    (!namespace || object.metadata.namespace === namespace) &&
    (!field || (field === "metadata.name" ? object.metadata.name : (object as Pod).spec.nodeName) === value) &&
    (!label || isAllowed(object.metadata.labels?.[label]));
}

/** The API server's verbs over the store. It has no admission, so nothing but Rota itself keeps the guarantees. */
export class ApiServer extends EventEmitter<{ read: [Request, Actor]; evicted: [Pod, Actor] }> {
  /** Nodes whose pods a PDB protects for the moment. */
  readonly protectedNodes = new Set<string>();
  /** What Rota asked for and the model lacks. Rota would only retry, so the run has to fail on it. */
  unmodelled?: string;
  readonly #store: Store;
  readonly #timeline: Timeline;

  constructor(store: Store, timeline: Timeline) {
    super();
    this.#store = store;
    this.#timeline = timeline;
  }

  /** Returns a refusal, rather than throwing it. */
  serve(request: Request, by: Actor): unknown {
    const { method, name, subresource } = request;
    const plural = request.plural as Plural | undefined;
    if (!plural) return APPS;
    if (method === "GET") this.emit("read", request, by);
    if (method === "GET" && !name) return this.#list(plural, request);
    const body = request.body as Body;
    if (method === "POST" && !name) {
      if (!body.metadata.name) this.unmodelled = `POST ${plural}`;
      if (this.#store.get(plural, body.metadata.name)) return refusal(409, "already exists");
      return this.#store.create(plural, { ...body }, by);
    }
    const current: Body | undefined = this.#store.get(plural, name ?? "");
    if (!current) return refusal(404, "not found");
    if (method === "GET") return subresource === "scale" ? scaleOf(current) : current;
    if (subresource === "eviction") return this.#evict(current as Pod, request, by);

    const { preconditions } = body as { preconditions?: Partial<Body["metadata"]> };
    const { uid = current.metadata.uid, resourceVersion = current.metadata.resourceVersion } =
      preconditions ?? body.metadata ?? {};
    if (uid !== current.metadata.uid || resourceVersion !== current.metadata.resourceVersion)
      return refusal(409, "the object has been modified");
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
    const rows = (items as Node[]).map((node) => ({
      cells: [
        node.metadata.name,
        `${isReady(node) ? "Ready" : "NotReady"}${node.spec?.unschedulable ? ",SchedulingDisabled" : ""}`,
      ],
    }));
    return { metadata, columnDefinitions: [{ name: "Name" }, { name: "Status" }], rows };
  }

  #evict(pod: Pod, { body }: Request, by: Actor): unknown {
    const { uid } = (body as { deleteOptions: { preconditions: { uid: string } } }).deleteOptions.preconditions;
    if (uid !== pod.metadata.uid) return refusal(409, "the UID differs");
    if (pod.metadata.deletionTimestamp) return {};
    if (this.protectedNodes.has(pod.spec.nodeName ?? "")) {
      return new ApiError({ code: 429, message: "no budget", details: { causes: [{ reason: "DisruptionBudget" }] } });
    }
    this.emit("evicted", pod, by);
    const metadata = { deletionTimestamp: timestamp(this.#timeline.now + 5_000), deletionGracePeriodSeconds: 5 };
    this.#store.patch("pods", pod.metadata.name, { metadata }, by);
    return {};
  }
}

function scaleOf({ metadata }: KubeObject): object {
  return { metadata, spec: { replicas: 1 }, status: { selector: `app=${metadata.name}` } };
}
