import type { DrainRecord, Turn } from "../../shared/api/node-reboot.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { phaseSince } from "../../shared/api/turn.ts";
import { Cache } from "../../shared/kube/cache.ts";
import { keyOf, type Pod, type VolumeAttachment } from "../../shared/kube/objects.ts";
import { Claims, VolumeAttachments } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import { evictionRefusal, podInfoOf } from "../../shared/rules/pods.ts";
import { workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { listOf } from "../../shared/text.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Surveyor } from "../soak/surveyor.ts";
import { objectionToEviction, readCheckpoint } from "../turn/checkpoints.ts";
import type { Moment, TurnContext } from "../turn/context.ts";
import { SLOT_GONE, type SlotKeeper } from "../turn/slot-keeper.ts";
import { aborted, at, entered, type Progress, type Wait, waiting } from "../turn/transitions.ts";
import { Evictor } from "./evictor.ts";
import {
  abandonedAt,
  claimsOf,
  describeStuck,
  newTargets,
  nextWave,
  remainingTargets,
  stuckAt,
  targetOf,
} from "./targets.ts";

/** Saying which pods are left would otherwise cost a write for each one that goes. */
const REPORT_INTERVAL = 1_000;

/** The `Draining` phase, on a node that is already cordoned. */
export class Drain {
  readonly #context: TurnContext;
  readonly #slot: SlotKeeper;
  readonly #surveyor: Surveyor;
  readonly #evictor: Evictor;
  #attachments?: Cache<VolumeAttachment, string>;
  /** A restarted agent may have been away for long, so each process checks before its own first eviction. */
  #hasChecked = false;
  #reportAt = 0;

  constructor(context: TurnContext, slot: SlotKeeper, surveyor: Surveyor) {
    this.#context = context;
    this.#slot = slot;
    this.#surveyor = surveyor;
    this.#evictor = new Evictor(context);
  }

  async step(moment: Moment): Promise<Progress> {
    const { turn, now } = moment;
    const { drain } = turn.policySpec;
    const startsAt = phaseSince(turn) + (drain.excludeFromLoadBalancers ? parseDuration(drain.loadBalancerDelay) : 0);
    if (now < startsAt) {
      const detail = `Giving load balancers ${drain.loadBalancerDelay} to drop the node.`;
      return waiting(turn, { waitingFor: "LoadBalancers", detail }, startsAt);
    }
    if (!turn.drain || !this.#hasChecked || this.#newTargets(turn).length > 0) return this.#enlist(moment);

    const deadline = startsAt + parseDuration(drain.timeout);
    const remaining = remainingTargets(this.#pods(), turn.drain, drain, now);
    const wave = nextWave(remaining, this.#context.namespace);
    const isFailing = now >= deadline && drain.timeoutPolicy === "Fail";
    // Under Continue, the later waves are better evicted out of order than taken down with the node.
    const due = (now >= deadline ? remaining : wave).filter((pod) => !pod.metadata.deletionTimestamp);
    const retryAt = isFailing ? deadline : await this.#evictor.evict(due);
    const forbidden = this.#evictor.forbidden(due);
    if (forbidden) return aborted(turn, "Failure", `${forbidden} Check the agent's rights.`, now);

    const wait = wave.length > 0 ? this.#podWait(wave, turn, now) : await this.#volumeWait(turn.drain);
    if (!wait) return this.#finish(turn);
    if (isFailing) {
      const advice = "To reboot anyway, set drain.timeoutPolicy: Continue.";
      const message = `The drain did not finish within ${drain.timeout}. ${wait.detail} ${advice}`;
      return aborted(turn, "Failure", message, now);
    }
    if (now >= deadline) return entered(turn, "AfterDrain", now);
    const times = remaining.flatMap((pod) => [stuckAt(pod), abandonedAt(pod, drain)]).filter((time) => time > now);
    const wakeAt = Math.min(deadline, retryAt, ...times);
    if (wait.waitingFor === "Pods" && now < this.#reportAt) return { turn, wakeAt: Math.min(wakeAt, this.#reportAt) };
    this.#reportAt = now + REPORT_INTERVAL;
    return waiting(turn, wait, wakeAt);
  }

  /** Checks everything once more, classifies every pod, and records the ones to evict before it evicts any. */
  async #enlist(moment: Moment): Promise<Progress> {
    const { turn, node } = moment;
    const { drain } = turn.policySpec;
    await this.#context.pods.refresh();
    const pods = this.#pods();
    const targets = newTargets(pods, turn.drain, drain);
    const [baseline, volumes, namespaces] = await Promise.all([
      turn.drain ? turn.baseline : this.#surveyor.baseline(turn),
      this.#volumesOfPods(targets),
      this.#surveyor.namespacesOf(pods),
    ]);
    const [checkpoint, isHeld] = await Promise.all([
      readCheckpoint(this.#context, moment),
      this.#slot.isStillHeld(turn),
    ]);
    if (!isHeld) return aborted(turn, "Failure", SLOT_GONE, checkpoint.now);
    const rules = workloadRulesOf(pods.map(podInfoOf), namespaces, turn.policySpec);
    const objection = objectionToEviction(turn, checkpoint, node, rules);
    if (objection) return aborted(turn, objection.cause, objection.message, checkpoint.now);
    const refusals = targets.flatMap((pod) => evictionRefusal(podInfoOf(pod), drain) ?? []);
    if (refusals.length > 0)
      return aborted(turn, "Failure", refusals.slice(0, 3).map(sentenceOf).join(" "), checkpoint.now);

    this.#hasChecked = true;
    this.#reportAt = checkpoint.now + REPORT_INTERVAL;
    const record: DrainRecord = {
      targets: [...(turn.drain?.targets ?? []), ...targets.map((pod) => targetOf(pod, turn.drain !== undefined))],
      volumes: [...new Set([...(turn.drain?.volumes ?? []), ...volumes])],
      windows: turn.drain?.windows ?? rules.windows.map(({ subject, text }) => ({ subject, text })),
    };
    return at({ ...turn, baseline, drain: record });
  }

  /** The watch may be behind, and "empty" is what lets the node reboot. */
  async #finish(turn: Turn): Promise<Progress> {
    await this.#context.pods.refresh();
    return this.#newTargets(turn).length > 0 ? at(turn) : entered(turn, "AfterDrain", this.#context.clock.now());
  }

  #podWait(remaining: readonly Pod[], { policySpec }: Turn, now: number): Wait {
    const refusals = remaining.flatMap((pod) =>
      pod.metadata.deletionTimestamp ? [] : (this.#evictor.refusalOf(pod) ?? []),
    );
    const stuck = remaining.filter((pod) => stuckAt(pod) <= now).map((pod) => describeStuck(pod, policySpec.drain));
    const troubles = [...refusals.slice(0, 2), ...stuck.slice(0, 2)];
    if (troubles.length > 0) return { waitingFor: "DrainBlocked", detail: troubles.join(" ") };
    return {
      waitingFor: "Pods",
      detail: `Waiting for pods to go: ${listOf(remaining.map(({ metadata }) => keyOf(metadata)).sort())}.`,
    };
  }

  async #volumeWait({ volumes }: DrainRecord): Promise<Wait | undefined> {
    if (volumes.length === 0) return undefined;
    const { nodeName, signal, wake } = this.#context;
    const project = ({ spec }: VolumeAttachment): string | undefined =>
      spec.nodeName === nodeName ? spec.source.persistentVolumeName : undefined;
    this.#attachments ??= await new Cache(this.#context, { resource: VolumeAttachments, project, wake }).start(signal);
    const attached = [...this.#attachments.items.values()].filter((volume) => volumes.includes(volume));
    if (attached.length === 0) return undefined;
    // A pod that has come back, or was never drained, keeps its volumes attached for good.
    const kept = await this.#volumesOfPods(
      this.#pods().filter((pod) => podInfoOf(pod).phase !== "Finished" && !pod.metadata.deletionTimestamp),
    );
    const awaited = attached.filter((volume) => !kept.includes(volume)).sort();
    return awaited.length > 0
      ? { waitingFor: "Volumes", detail: `Waiting for volumes to detach: ${listOf(awaited)}.` }
      : undefined;
  }

  async #volumesOfPods(pods: readonly Pod[]): Promise<string[]> {
    const keys = pods.flatMap((pod) => claimsOf(pod).map((name) => ({ namespace: pod.metadata.namespace, name })));
    const claims = await inParallel(keys, (key) => this.#context.api.get(Claims, key));
    return claims.flatMap((claim) => claim?.spec?.volumeName ?? []);
  }

  #newTargets({ drain, policySpec }: Turn): Pod[] {
    return newTargets(this.#pods(), drain, policySpec.drain);
  }

  #pods(): Pod[] {
    return [...this.#context.pods.items.values()];
  }
}
