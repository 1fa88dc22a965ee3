import { randomBytes } from "node:crypto";
import { conditionOf, type KubeCondition, type Pod } from "../../shared/kube/objects.ts";

/** How a simulated pod behaves. Times are in milliseconds. */
export interface PodBehaviour {
  /** From each later start of its containers, so also after a reboot. Those already running are not affected. */
  readyAfter?: number;
  unready?: boolean;
  crashLoop?: boolean;
  /** Its containers have ended for good. */
  finished?: "Succeeded" | "Failed";
  /** From its deletion until it has stopped. */
  stopsAfter?: number;
  stuckTerminating?: boolean;
}

/** One start of a pod's containers. */
export interface PodRun {
  pod: Pod;
  id: string;
  startedAt: number;
  readyAt: number;
  restartCount: number;
  /** What is true on the machine, whatever the API server has been told. */
  serving: boolean;
  stoppingSince?: number;
}

const CRASH_LOOP_RESTARTS = 8;

export function startRun(pod: Pod, { readyAfter = 0 }: PodBehaviour, now: number): PodRun {
  const before = pod.status?.containerStatuses?.[0]?.restartCount;
  const restartCount = before === undefined ? 0 : before + 1;
  return {
    pod,
    id: randomBytes(16).toString("hex"),
    startedAt: now,
    readyAt: now + readyAfter,
    restartCount,
    serving: false,
  };
}

/** The phase that it has ended in, if it has. One that may not restart fails when its machine reboots. */
export function endOf({ pod, restartCount }: PodRun, { finished }: PodBehaviour): string | undefined {
  const phase = pod.status?.phase;
  if (phase === "Succeeded" || phase === "Failed") return phase;
  return restartCount > 0 && pod.spec.restartPolicy === "Never" ? "Failed" : finished;
}

/** What a kubelet would report. It is stable, so that it can be compared with what is stored. */
export function statusOf(run: PodRun, behaviour: PodBehaviour, now: number): object {
  const { pod, serving } = run;
  const ended = endOf(run, behaviour);
  const startedAt = inSeconds(run.startedAt);
  const condition = (type: string, holds: boolean): KubeCondition => {
    const status = holds ? "True" : "False";
    const stored = conditionOf(pod.status, type);
    return stored?.status === status ? stored : { type, status, lastTransitionTime: inSeconds(now) };
  };
  const own = [condition("Initialized", true), condition("ContainersReady", serving), condition("Ready", serving)];
  const others = pod.status?.conditions?.filter(({ type }) => !own.some((ours) => ours.type === type)) ?? [];

  const exited = (exitCode: number): object => ({ terminated: { exitCode, startedAt, finishedAt: startedAt } });
  let container: object = { state: { running: { startedAt } }, lastState: run.restartCount > 0 ? exited(255) : {} };
  if (ended) container = { state: exited(ended === "Failed" ? 1 : 0), lastState: {} };
  else if (behaviour.crashLoop) {
    const restartCount = Math.max(run.restartCount, CRASH_LOOP_RESTARTS);
    container = { state: { waiting: { reason: "CrashLoopBackOff" } }, lastState: exited(1), restartCount };
  }
  const { containers } = pod.spec as { containers: { name: string; image: string }[] };
  return {
    phase: ended ?? "Running",
    conditions: [...others, ...own],
    containerStatuses: containers.map(({ name, image }) => ({
      name,
      image,
      imageID: "",
      containerID: `containerd://${run.id}-${name}`,
      ready: serving,
      restartCount: run.restartCount,
      ...container,
    })),
  };
}

export function inSeconds(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}
