import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../shared/errors.ts";
import type { Api } from "../../shared/kube/api.ts";
import { readOrphaned, readScaled, type ScaleReader } from "../../shared/kube/scale.ts";
import { ensure } from "../../shared/maps.ts";
import type { Cluster, Workload } from "../../shared/model/cluster/cluster.ts";
import { isLive } from "../../shared/model/cluster/pod.ts";
import { isBuiltIn, scaledInfoOf, type WorkloadInfo } from "../../shared/model/cluster/workload.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { plainClause } from "../../shared/text.ts";
import { Alarm, NEVER } from "../../shared/time/alarm.ts";

/** In milliseconds. A scale is read this often while any node needs a reboot, and at once when its pods change in number. */
const REFRESH_INTERVAL = 60_000;
const RETRY_INTERVAL = 5_000;
/** Every change to a pod rings the alarm. */
const PAUSE = 200;

/** For a workload that no watch has delivered. Undefined for a Deployment or a StatefulSet whose watch is only behind. */
export async function lookUpWorkload(api: ScaleReader, { ref, pods }: Workload): Promise<WorkloadInfo | undefined> {
  const found = await readScaled(api, ref);
  if (found) return isBuiltIn(ref, "Deployment") || isBuiltIn(ref, "StatefulSet") ? undefined : found;
  return readOrphaned(api, ref, [...pods][0]?.owner ?? ref);
}

/** For a workload that cannot be read: what was read before, or else that it wants the most pods that it has had. */
export function assumedInfoOf({ ref, info, pods }: Workload): WorkloadInfo {
  const replicas = Math.max(info?.replicas ?? 0, [...pods].filter(isLive).length);
  return info?.uid ? info : scaledInfoOf(ref, { uid: "", replicas });
}

/** Asks once what each kind offers, however many workloads are of it. */
export function withSharedDiscovery(api: Api): ScaleReader {
  const kinds = new Map<string, ReturnType<Api["discover"]>>();
  return {
    get: (resource, key) => api.get(resource, key),
    scale: (resource, key) => api.scale(resource, key),
    discover: (apiVersion, kind) => ensure(kinds, `${apiVersion} ${kind}`, () => api.discover(apiVersion, kind)),
  };
}

/** Keeps current how many pods the workloads want whose kinds are not watched. */
export class WorkloadLookup {
  readonly alarm: Alarm;
  readonly #runtime: Pick<Runtime, "api" | "clock">;
  readonly #cluster: Cluster;
  /** `dueAt` is on the monotonic clock. */
  readonly #known = new Map<Workload, { pods: number; dueAt: number }>();

  constructor(runtime: Pick<Runtime, "api" | "clock">, cluster: Cluster) {
    this.alarm = new Alarm(runtime.clock);
    this.#runtime = runtime;
    this.#cluster = cluster;
  }

  /** It never rejects. */
  async run(view: { isInSync(): boolean; isRolling(): boolean; wake(): void }, signal: AbortSignal): Promise<void> {
    const { clock } = this.#runtime;
    while (!signal.aborted) {
      const isInSync = view.isInSync();
      const due = isInSync ? this.#due(view.isRolling) : [];
      const api = withSharedDiscovery(this.#runtime.api);
      if ((await inParallel(due, (workload) => this.#read(api, workload))).includes(true)) view.wake();
      await clock.sleep(PAUSE, signal);
      const waits = [...this.#known.values()]
        .map(({ dueAt }) => dueAt - clock.monotonic())
        .filter((wait) => wait > -PAUSE * 2);
      await this.alarm.wait(clock.now() + waits.reduce((a, b) => Math.min(a, b), NEVER), signal);
    }
  }

  #due(isRolling: () => boolean): Workload[] {
    const now = this.#runtime.clock.monotonic();
    for (const workload of this.#cluster.troubled())
      if (!workload.info && !this.#known.has(workload)) this.#known.set(workload, { pods: 0, dueAt: now });
    for (const workload of this.#known.keys())
      if (!workload.isLookedUp || workload.pods.size === 0) this.#known.delete(workload);
    const refreshes = this.#known.size > 0 && isRolling();
    return [...this.#known].flatMap(([workload, { pods, dueAt }]) => {
      const isOutdated =
        workload.info?.replicas !== undefined && refreshes && (now >= dueAt || pods !== workload.pods.size);
      return isOutdated || ((!workload.info || workload.problem) && now >= dueAt) ? workload : [];
    });
  }

  /** Resolves to whether anything has changed. */
  async #read(api: ScaleReader, workload: Workload): Promise<boolean> {
    const {
      info: before,
      problem,
      pods: { size },
    } = workload;
    try {
      this.#cluster.setLookedUp(workload, await lookUpWorkload(api, workload));
    } catch (error) {
      this.#cluster.setLookedUp(workload, assumedInfoOf(workload), plainClause(messageOf(error), 400));
    }
    const interval = workload.info && !workload.problem ? REFRESH_INTERVAL : RETRY_INTERVAL;
    this.#known.set(workload, { pods: size, dueAt: this.#runtime.clock.monotonic() + interval });
    return problem !== workload.problem || !isDeepStrictEqual(before, workload.info);
  }
}
