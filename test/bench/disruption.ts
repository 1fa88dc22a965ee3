import type { Impact } from "../../cli/impact/causes.ts";
import type { Cluster } from "../rig/cluster.ts";
import { BATCH, SERVICES, type Service } from "./mixed-workloads.ts";

/** What one workload went through. Times are in milliseconds. */
export interface Disruption {
  name: string;
  /** With no Ready pod. */
  down: number;
  /** With half of a database's members Ready, or fewer. */
  noMajority: number;
  /** With fewer Ready pods than it wants. */
  short: number;
  /** The fewest Ready pods that it had. */
  fewest?: number;
  /** A Job's pods that stopped before their work was done. */
  killed: number;
}

const UNTOUCHED = { down: 0, noMajority: 0, short: 0, killed: 0 };

/**
 * Starts measuring the mixed workloads by what is true on the machines, and returns the function that ends it.
 * Each of the Job's pods finishes after `jobTime` milliseconds, or never if there is none.
 */
export function measureDisruption(cluster: Cluster, jobTime?: number, services = SERVICES): () => Disruption[] {
  const meters = [...services.map((service) => measureService(cluster, service)), measureJob(cluster, jobTime)];
  return () => meters.map((end) => end());
}

/** The verdict that `rota impact` should have given a workload that blocked no node. */
export function impactOf({ down, noMajority, short, killed }: Disruption): Impact {
  if (down > 0 || noMajority > 0) return "Outage";
  if (killed > 0) return "Interrupted";
  return short > 0 ? "Reduced" : "None";
}

function measureService(cluster: Cluster, { name, replicas, isDatabase }: Service): () => Disruption {
  const total = { name, ...UNTOUCHED, fewest: replicas };
  let [serving, since] = [cluster.serving(name), performance.now()];
  const account = (): void => {
    const now = performance.now();
    total.fewest = Math.min(total.fewest, serving);
    if (serving === 0) total.down += now - since;
    if (isDatabase && serving * 2 <= replicas) total.noMajority += now - since;
    if (serving < replicas) total.short += now - since;
    [serving, since] = [cluster.serving(name), now];
  };
  const stopListening = cluster.mirror.onChange(account);
  return () => {
    stopListening();
    account();
    return total;
  };
}

function measureJob(cluster: Cluster, jobTime: number | undefined): () => Disruption {
  const started = new Set<string>();
  const finished = new Set<string>();
  const working = (): string[] =>
    cluster.hosts
      .flatMap(({ runs }) => runs)
      .flatMap(({ pod, serving }) => (serving && pod.metadata.labels?.app === BATCH ? pod.metadata.name : []));
  const finish = (pod: string): void => {
    if (!working().includes(pod)) return;
    finished.add(pod);
    cluster.behave(pod, { finished: "Succeeded" });
  };
  const noticeStarts = (): void => {
    for (const pod of working().filter((name) => !started.has(name))) {
      started.add(pod);
      if (jobTime !== undefined) setTimeout(finish, jobTime, pod).unref();
    }
  };
  noticeStarts();
  const stopListening = cluster.mirror.onChange(noticeStarts);
  return () => {
    stopListening();
    const killed = [...started].filter((pod) => !finished.has(pod) && !working().includes(pod));
    return { name: BATCH, ...UNTOUCHED, killed: killed.length };
  };
}
