import type { App } from "./apps.ts";
import type { Hooks, Pool, Rules } from "./policies.ts";
import type { Spared, Update } from "./releases.ts";

export interface NodeSetup {
  need: "update" | "sentinel" | "request";
  pool: Pool;
  zone: string;
  controlPlane: boolean;
  /** Of another instance type. */
  isLarge?: boolean;
}

/** The cluster that a scenario begins with. */
export interface Setup {
  /** Seeds every latency. */
  jitter: number;
  nodes: NodeSetup[];
  coordinators: "one" | "elected" | "both leading";
  /** The coordinators' watches deliver only this often. */
  batching?: number;
  clusterLimit?: number;
  hooks: Hooks;
  rules: Rules;
  /** Besides a DaemonSet. By default each node has the only pod of a ReplicaSet. */
  apps?: App[];
  /** Each node has room for only so many pods more than it begins with. By default it has plenty. */
  spareCpus?: number;
  /** The DaemonSet is `system-node-critical`. */
  criticalDaemon?: boolean;
  update?: Update;
  spared?: Spared;
  /** The updater does not say which version it has staged. */
  unknownVersion?: boolean;
}
