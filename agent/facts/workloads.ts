import type { Pod } from "../../shared/kube/objects.ts";
import type { JobInfo } from "../../shared/model/cluster/job.ts";
import type { PdbInfo } from "../../shared/model/cluster/pdb.ts";
import { isLive, isResident } from "../../shared/model/cluster/pod.ts";
import type { WorkloadInfo } from "../../shared/model/cluster/workload.ts";
import type { RunningTurn } from "../../shared/model/disruption/running-turn.ts";
import { type PodHealth, podHealthOf } from "./pod-health.ts";

/** The workloads of the node's pods and of the turn's baseline, wherever their pods are. */
export interface WorkloadFacts {
  /** By key. Only those with a pod on this node are kept up. */
  infos: ReadonlyMap<string, KnownWorkload>;
  /** Theirs and their PDBs', without those that have finished or are on their way out. There may be others too. */
  pods: readonly PodHealth[];
  /** By namespace. One that has not been read is missing. */
  pdbs: ReadonlyMap<string, readonly PdbInfo[]>;
  /** By UID, those of the node's pods that an eviction can harm. */
  jobs: ReadonlyMap<string, KnownJob>;
  /** The other nodes'. */
  turns: readonly RunningTurn[];
  /** Of the nodes of sets' members and of the newest pods that do not serve, those that are gone or not Ready. */
  downNodes: ReadonlySet<string>;
  /** The workloads' pods on those nodes. Unlike `pods`, with the ones that have been evicted there and cannot stop. */
  lostPods: readonly PodHealth[];
  hasOtherNodes: boolean;
  /** Since the last read of `Workloads`. */
  age: number;
  /** Which of the reads that begin a watch have been made. */
  watches: ReadonlySet<"WatchWorkloads" | "Successors">;
  /** Why a watch cannot be trusted at the moment. */
  problem?: string;
}

export interface KnownWorkload extends WorkloadInfo {
  /** A digest of its pod template. */
  template?: string;
  /** No watch tells when it changes. */
  isLookedUp?: boolean;
}

export interface KnownJob extends JobInfo {
  /** Its pods on other nodes that `retries` does not count yet. Unset if it could lose them all. */
  elsewhere?: readonly { node: string; isEnding: boolean }[];
}

export const NO_WORKLOADS: WorkloadFacts = {
  infos: new Map(),
  pods: [],
  pdbs: new Map(),
  jobs: new Map(),
  turns: [],
  downNodes: new Set(),
  lostPods: [],
  hasOtherNodes: false,
  age: 0,
  watches: new Set(),
};

/** The pods that a turn would evict or take down, and that may have a floor. */
export function exposedPodsOf(pods: Iterable<Pod>): PodHealth[] {
  return [...pods].map(podHealthOf).filter((pod) => isLive(pod) && !isResident(pod));
}

/** False once a pod has come to the node, or a workload has gone, since the last read. */
export function knowsFloors({ pods, workloads }: { pods: Iterable<Pod>; workloads: WorkloadFacts }): boolean {
  return exposedPodsOf(pods).every(
    ({ namespace, workload }) => workloads.pdbs.has(namespace) && (!workload || workloads.infos.has(workload)),
  );
}
