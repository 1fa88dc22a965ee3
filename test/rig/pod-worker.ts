import { isDeepStrictEqual } from "node:util";
import type { Api } from "../../shared/kube/api.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { Alarm, NEVER } from "../../shared/time/alarm.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import type { Mirror } from "./mirror.ts";
import { endOf, type PodBehaviour, type PodRun, startRun, statusOf } from "./pod-runtime.ts";

/** The cluster, as a simulated machine sees it. */
export interface Surroundings {
  api: Api;
  mirror: Mirror;
  behaviourOf(pod: Pod): PodBehaviour;
}

const RETRY = 200;

/** The half of a kubelet that runs pods, for the length of one boot. */
export class PodWorker {
  readonly runs = new Map<string, PodRun>();
  readonly #node: string;
  readonly #cluster: Surroundings;

  constructor(node: string, cluster: Surroundings) {
    this.#node = node;
    this.#cluster = cluster;
  }

  /** Statuses stay as they are when this ends, so a dead machine's pods go on looking Ready. */
  async run(signal: AbortSignal): Promise<void> {
    const { mirror } = this.#cluster;
    const alarm = new Alarm(new SystemClock());
    const stopListening = mirror.onChange(alarm.ring);
    while (!signal.aborted) {
      const pods = mirror.podsOn(this.#node);
      const present = new Set(pods.map(({ metadata }) => metadata.uid));
      for (const uid of this.runs.keys()) if (!present.has(uid)) this.#forget(uid);
      const deadlines = await Promise.all(pods.map((pod) => this.#sync(pod).catch(() => Date.now() + RETRY)));
      await alarm.wait(Math.min(...deadlines), signal);
    }
    stopListening();
  }

  /** Resolves to when the pod next needs attention. */
  async #sync(pod: Pod): Promise<number> {
    const { api, mirror } = this.#cluster;
    const { uid, deletionTimestamp } = pod.metadata;
    const now = Date.now();
    const behaviour = this.#cluster.behaviourOf(pod);
    const run = this.runs.get(uid) ?? startRun(pod, behaviour, now);
    const isNew = !this.runs.has(uid);
    this.runs.set(uid, Object.assign(run, { pod }));

    const { readyAt } = run;
    const broken = behaviour.unready || behaviour.crashLoop || endOf(run, behaviour) || deletionTimestamp;
    const serving = now >= readyAt && !broken;
    if (isNew || serving !== run.serving) {
      run.serving = serving;
      mirror.changed();
    }
    if (deletionTimestamp) return this.#stop(run, behaviour, now);

    const status = statusOf(run, behaviour, now);
    if (!isDeepStrictEqual({ ...pod.status, ...status }, pod.status)) {
      mirror.pods.observe(await api.swap(Pods, pod.metadata, { status }, { subresource: "status" }));
    }
    return now < readyAt ? readyAt : NEVER;
  }

  async #stop(run: PodRun, behaviour: PodBehaviour, now: number): Promise<number> {
    const { stopsAfter = 0, stuckTerminating, finished } = behaviour;
    const { metadata } = run.pod;
    run.stoppingSince ??= now;
    // A real kubelet reports that the containers have ended, then unmounts, and only then deletes the pod.
    const hasStopped = finished || (!stuckTerminating && now >= run.stoppingSince + stopsAfter);
    if (hasStopped && !endOf(run, {})) {
      // Work that is cut short fails. If it succeeded, its Job would count it by what its controller happened to see first.
      const cutShort = run.pod.spec.restartPolicy === "Never" ? "Failed" : "Succeeded";
      const status = statusOf(run, { finished: finished ?? cutShort }, now);
      this.#cluster.mirror.pods.observe(
        await this.#cluster.api.swap(Pods, metadata, { status }, { subresource: "status" }),
      );
    }
    // With no grace period left, only a finalizer keeps it.
    if (stuckTerminating || metadata.deletionGracePeriodSeconds === 0) return NEVER;
    if (now < run.stoppingSince + stopsAfter) return run.stoppingSince + stopsAfter;
    await this.#cluster.api.delete(Pods, metadata, { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } });
    return NEVER;
  }

  #forget(uid: string): void {
    this.runs.delete(uid);
    this.#cluster.mirror.changed();
  }
}
