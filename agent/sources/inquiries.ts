import { isUpdateNeed } from "../../shared/api/turn.ts";
import { messageOf } from "../../shared/errors.ts";
import type { Api, Discovered } from "../../shared/kube/api.ts";
import {
  isReady,
  type Key,
  type KubeCondition,
  type KubeObject,
  type Labels,
  type PodSpec,
  type Scale,
} from "../../shared/kube/objects.ts";
import {
  DaemonSets,
  Events,
  NodeReboots,
  Nodes,
  POD_PAGE_SIZE,
  Pods,
  type Resource,
  resource,
} from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { creationRefusalOf, type WorkloadRef } from "../../shared/model/cluster/workload.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Runtime } from "../../shared/runtime.ts";
import {
  type Answer,
  type Answers,
  type Inquiry,
  inquiryKey,
  type NodeNow,
  type Owner,
  type OwnerNow,
} from "../facts/inquiries.ts";
import { digestOf, type PodHealth, podHealthsOf, REVISION_HASH } from "../facts/pod-health.ts";

const Services = resource<KubeObject & { spec?: { selector?: Labels } }>("v1", "Service", "services");
/** Answers that nobody has asked for again in this long are dropped. */
const KEPT_FOR = 60_000;

/** What Deployments, ReplicaSets, StatefulSets and DaemonSets have between them. */
interface Controller extends KubeObject {
  spec?: { template?: { metadata?: { labels?: Labels }; spec?: PodSpec }; ordinals?: { start?: number } };
  status?: { conditions?: KubeCondition[] };
}

/** Looks up what the soak asks, and keeps the answers. */
export class Inquiries {
  readonly #runtime: Runtime;
  readonly #kinds = new Map<string, Discovered | undefined>();
  readonly #answers = new Map<string, { value: Answer["value"]; at: number }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  answers(): Map<string, Answer> {
    const now = this.#runtime.clock.monotonic();
    return new Map([...this.#answers].map(([key, { value, at }]) => [key, { value, age: now - at }]));
  }

  async lookUp(inquiries: readonly Inquiry[]): Promise<void> {
    const { clock, log } = this.#runtime;
    for (const [key, { age }] of this.answers()) if (age > KEPT_FOR) this.#answers.delete(key);
    const found = await inParallel(inquiries, async (inquiry) => {
      const key = inquiryKey(inquiry);
      // What cannot be read excuses nothing. But a node's version could be evidence, so that failure is the turn's.
      const value = await this.#answer(inquiry).catch((error) => {
        if (inquiry.kind === "Node") throw error;
        return void log.warn({ inquiry: key, error: messageOf(error) }, "Could not look into why a pod is down");
      });
      return { key, value };
    });
    for (const { key, value } of found) this.#answers.set(key, { value, at: clock.monotonic() });
  }

  /** Of any kind but the built-in ones, the agent may usually read only the `scale`. */
  async owner({ apiVersion, kind, name, namespace }: WorkloadRef): Promise<OwnerNow> {
    const { api } = this.#runtime;
    const id = `${apiVersion} ${kind}`;
    if (!this.#kinds.has(id)) this.#kinds.set(id, await api.discover(apiVersion, kind));
    const found = this.#kinds.get(id);
    if (!found) return {};
    const key = { name, namespace: found.namespaced ? namespace : undefined };
    // No drain touches a DaemonSet, so none waits for it. Without its facts the soak only excuses less.
    const unknownAt = kind === DaemonSets.kind ? [403, 500] : [403];
    const [scale, object] = await Promise.all([
      // A custom resource without `replicas` answers 500.
      found.hasScale ? unless(api.scale(found, key).then(scaleFacts), 403, 500) : undefined,
      unless(api.get(found as Resource<Controller>, key).then(objectFacts), ...unknownAt),
    ]);
    return { ...scale, ...object };
  }

  async #answer({ kind, about }: Inquiry): Promise<Answer["value"]> {
    switch (kind) {
      case "Owner":
        return this.owner(about);
      case "Node":
        return this.#node(about);
      case "Refusal":
        return readFailedCreate(this.#runtime.api, about);
      case "Siblings":
        return this.#siblings(about, about.template);
      case "Service": {
        const service = await this.#runtime.api.get(Services, about);
        return service ? service.spec?.selector : null;
      }
    }
  }

  async #node(key: Key): Promise<NodeNow> {
    const { api } = this.#runtime;
    const [node, reboot] = await Promise.all([api.get(Nodes, key), api.get(NodeReboots, key)]);
    const { host, need, turn, history } = reboot?.status ?? {};
    const last = turn ?? history?.[0];
    const bootedAt = Date.parse(host?.bootedAt ?? "");
    const isUp = node !== undefined && isReady(node);
    const bootId = node?.status?.nodeInfo?.bootID;
    const isReported = !bootId || bootId === host?.bootId;
    const isAway = !!turn?.drain && turn.phase !== "Soaking" && turn.phase !== "Aborting";
    return {
      isLost: !node || (!isUp && !(isAway && !turn.stalled)),
      isSettled: isUp && !isAway && isReported,
      os: host?.os,
      version: host?.version,
      lacksUpdate: isUpdateNeed(need),
      updatedAt:
        last?.update && last.outcome !== "Aborted" && bootedAt > Date.parse(last.update.since) ? bootedAt : undefined,
    };
  }

  async #siblings({ namespace, uid }: Owner, template: string): Promise<PodHealth[]> {
    const pods: PodHealth[] = [];
    const scope = { namespace, labelSelector: `${REVISION_HASH}=${template}`, pageSize: POD_PAGE_SIZE };
    await this.#runtime.api.eachPage(Pods, scope, (page) => pods.push(...podHealthsOf(page)));
    return pods.filter(({ owner }) => owner?.uid === uid);
  }
}

/** The latest Event that says that the owner's controller could not create a pod. */
export async function readFailedCreate(api: Api, { namespace, uid }: Owner): Promise<Answers["Refusal"] | undefined> {
  const events = await api.list(Events, { namespace, fieldSelector: `involvedObject.uid=${uid},reason=FailedCreate` });
  return events
    .map(({ message = "", lastTimestamp = "" }) => ({ message, at: Date.parse(lastTimestamp) || 0 }))
    .sort((a, b) => b.at - a.at)[0];
}

function scaleFacts(scale: Scale | undefined): OwnerNow {
  if (!scale) return { isGone: true };
  return { uid: scale.metadata.uid, desired: scale.spec?.replicas ?? 0, selector: scale.status?.selector };
}

function objectFacts(object: Controller | undefined): OwnerNow {
  if (!object || object.metadata.deletionTimestamp) return { isGone: true };
  const { metadata, spec, status } = object;
  const { nodeSelector, affinity, tolerations } = spec?.template?.spec ?? {};
  return {
    uid: metadata.uid,
    generation: metadata.generation,
    template: spec?.template && digestOf(spec.template),
    podLabels: spec?.template?.metadata?.labels,
    firstOrdinal: spec?.ordinals?.start,
    refusal: creationRefusalOf(status)?.message,
    placement: { nodeSelector, affinity, tolerations },
  };
}
