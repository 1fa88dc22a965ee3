import { messageOf } from "../../shared/errors.ts";
import { isReady, type Key, type KubeObject, type Labels } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes, POD_PAGE_SIZE, Pods, resource } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { type Answer, type Answers, type Inquiry, inquiryKey, type NodeNow, type Owner } from "../facts/inquiries.ts";
import { type PodHealth, podHealthsOf, REVISION_HASH } from "../facts/pod-health.ts";
import type { Owners } from "./owners.ts";

const Services = resource<KubeObject & { spec?: { selector?: Labels } }>("v1", "Service", "services");
const Events = resource<KubeObject & { message?: string; lastTimestamp?: string }>("v1", "Event", "events");
/** Answers that nobody has asked for again in this long are dropped. */
const KEPT_FOR = 60_000;

/** Looks up what the soak asks, and keeps the answers. */
export class Inquiries {
  readonly #runtime: Runtime;
  readonly #owners: Owners;
  readonly #answers = new Map<string, { value: Answer["value"]; at: number }>();

  constructor(runtime: Runtime, owners: Owners) {
    this.#runtime = runtime;
    this.#owners = owners;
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

  async #answer({ kind, about }: Inquiry): Promise<Answer["value"]> {
    switch (kind) {
      case "Owner":
        return this.#owners.read(about);
      case "Node":
        return this.#node(about);
      case "Refusal":
        return this.#refusal(about);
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
    const { host, need, turn } = reboot?.status ?? {};
    const isUp = node !== undefined && isReady(node);
    const isAway = !!turn?.drain && turn.phase !== "Soaking" && turn.phase !== "Aborting";
    return {
      isLost: !node || (!isUp && !(isAway && !turn.stalled)),
      isSettled: isUp && !isAway,
      os: host?.os,
      version: host?.version,
      needsReboot: need !== undefined,
    };
  }

  async #refusal({ namespace, uid }: Owner): Promise<Answers["Refusal"] | undefined> {
    const fieldSelector = `involvedObject.uid=${uid},reason=FailedCreate`;
    const events = await this.#runtime.api.list(Events, { namespace, fieldSelector });
    return events
      .map(({ message = "", lastTimestamp = "" }) => ({ message, at: Date.parse(lastTimestamp) || 0 }))
      .sort((a, b) => b.at - a.at)[0];
  }

  async #siblings({ namespace, uid }: Owner, template: string): Promise<PodHealth[]> {
    const pods: PodHealth[] = [];
    const scope = { namespace, labelSelector: `${REVISION_HASH}=${template}`, pageSize: POD_PAGE_SIZE };
    await this.#runtime.api.eachPage(Pods, scope, (page) => pods.push(...podHealthsOf(page)));
    return pods.filter(({ owner }) => owner?.uid === uid);
  }
}
