import type { Inquiry, NodeNow, OwnerNow } from "../../agent/facts/inquiries.ts";
import { podHealthsOf } from "../../agent/facts/pod-health.ts";
import { NO_WORKLOADS } from "../../agent/facts/workloads.ts";
import { drainTargetOf } from "../../agent/turn/drain/targets.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { baselineOf } from "../../agent/turn/soak/baseline.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";
import { workloadKeyOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE } from "../../shared/time/duration.ts";
import { NOW, pod } from "./drain-fixtures.ts";
import { factsOf, NO_DRAIN, readyNode, stateIn, TurnPlayer } from "./turn-fixtures.ts";

export const CORDONED_AT = NOW - 2 * MINUTE;
const STATES = {
  Ready: (startedAt: string) => ({ running: { startedAt } }),
  Unready: (startedAt: string) => ({ running: { startedAt } }),
  Crashing: () => ({ waiting: { reason: "CrashLoopBackOff", message: "back-off 10s" } }),
  Pulling: () => ({ waiting: { reason: "ImagePullBackOff" } }),
  Misconfigured: () => ({ waiting: { reason: "CreateContainerConfigError", message: 'secret "key" not found' } }),
  Exited: () => ({ terminated: { reason: "Error", exitCode: 143 } }),
};

export interface Life {
  state?: keyof typeof STATES;
  template?: string;
  /** Default: long before the turn. */
  createdAt?: number;
  /** When its state began. */
  since?: number;
  /** When its last run that failed began. */
  crashedRunAt?: number;
  annotations?: Record<string, string>;
  spec?: object;
  /** What the scheduler says. */
  lacks?: string;
}

/** "web-0" and "db-0" belong to a ReplicaSet and a StatefulSet, and "logs-0" to a DaemonSet. No node means Pending. */
export function on(nodeName: string, name: string, life: Life = {}): Pod {
  const { state = "Ready", template = "v1", createdAt = NOW - DAY, since = createdAt, annotations } = life;
  const kind = { db: "StatefulSet", logs: "DaemonSet" }[name.replace(/-\d+$/, "")];
  const labels = { "controller-revision-hash": template };
  const metadata = { uid: `${name}@${createdAt}`, creationTimestamp: iso(createdAt), labels };
  const { crashedRunAt, spec, lacks = "Insufficient cpu" } = life;
  const lastState = crashedRunAt && { terminated: { exitCode: 1, startedAt: iso(crashedRunAt) } };
  const running = {
    conditions: [{ type: "Ready", status: state === "Ready" ? "True" : "False", lastTransitionTime: iso(since) }],
    containerStatuses: [{ name: "main", state: STATES[state](iso(createdAt)), lastState }],
  };
  const message = `0/3 nodes are available: 3 ${lacks}.`;
  const pending = {
    phase: "Pending",
    conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }],
  };
  return pod(name, { kind, annotations, metadata, spec: { nodeName, ...spec }, status: nodeName ? running : pending });
}

/** A pod that was created after the eviction. */
export function fresh(nodeName: string, name: string, life: Life = {}): Pod {
  return on(nodeName, name, { createdAt: NOW, ...life });
}

/** A pod that was Ready at the cordon, and had `ran` since a back-off of `backOff`. Its last run failed after a minute. */
export function restarted(name: string, ran: number, backOff: number): Pod {
  const startedAt = CORDONED_AT - ran;
  const times = { startedAt: iso(startedAt - backOff - MINUTE), finishedAt: iso(startedAt - backOff) };
  const running = on("a", name, { since: startedAt });
  const container = {
    name: "main",
    state: STATES.Ready(iso(startedAt)),
    lastState: { terminated: { exitCode: 1, ...times } },
  };
  return { ...running, status: { ...running.status, containerStatuses: [container] } };
}

/** The node with 8 cores, 32Gi, huge pages and two GPUs, or these instead. */
export function offering(changes: Record<string, string>, bootId = "boot-2"): Node {
  const node = readyNode(bootId);
  const allocatable = {
    cpu: "8",
    memory: "32Gi",
    "example.com/gpu": "2",
    "ephemeral-storage": "9Gi",
    "hugepages-2Mi": "1Gi",
    ...changes,
  };
  return { ...node, status: { ...node.status, allocatable } };
}

export interface World {
  owner?: OwnerNow;
  /** Node "b" runs the old version, "c" the target, and "lost" is lost. */
  nodes?: Record<string, Partial<NodeNow>>;
  /** A DaemonSet's pods on other nodes. */
  elsewhere?: Pod[];
  answers?: Partial<Record<Inquiry["kind"], unknown>>;
}

/** Node "a"'s turn from version 1 to 2, over one workload. */
export class SoakPlayer extends TurnPlayer {
  world: World = {};

  constructor(before: Pod[], phase: Turn["phase"] = "Soaking", spec: object = {}, owner: OwnerNow = {}) {
    const own = before.filter((each) => each.spec.nodeName === "a");
    const everyPod = podHealthsOf(before);
    const asItWas = { selector: "app", generation: 1, template: "v1", ...owner };
    const templates = new Map([[workloadKeyOf(workloadRefOf(everyPod[0])), asItWas]]);
    const facts = factsOf({
      node: offering({}, "boot-1"),
      pods: own,
      templates,
      workloads: { ...NO_WORKLOADS, pods: everyPod },
    });
    const timeline = [{ phase: "Draining", at: iso(CORDONED_AT) }];
    const { baseline } = baselineOf(stateIn("Draining", spec, { timeline }), facts);
    const drained = own.filter(({ metadata }) => metadata.ownerReferences[0].kind !== "DaemonSet");
    const drain = { ...NO_DRAIN, targets: drained.map((each) => drainTargetOf(each, false)) };
    const record = { baseline, drain, fromVersion: "1", targetVersion: "2" };
    const isBack = phase === "AfterUncordon" || phase === "Soaking";
    const later = [...(isBack ? ["AfterReboot"] : []), phase].map((each) => ({ phase: each, at: iso(NOW) }));
    super(stateIn(phase, spec, { ...record, timeline: [...timeline, ...later] }));
    this.facts.node = offering({}, this.facts.boot.id);
    this.facts.workloads = { ...NO_WORKLOADS, watches: new Set(["Successors"]) };
    this.answer = ({ kind, about }) => {
      if (kind === "Owner") return { uid: about.uid, desired: before.length, ...asItWas, ...this.world.owner };
      if (kind === "Siblings") return podHealthsOf(this.world.elsewhere ?? []);
      if (kind !== "Node") return this.world.answers?.[kind];
      const isLost = about.name === "lost";
      return { isLost, isSettled: !isLost, version: about.name === "c" ? "2" : "1", ...this.world.nodes?.[about.name] };
    };
  }

  get record(): Turn {
    return encode(this.turn);
  }

  get reasons(): string[] {
    return this.record.excused?.map(({ reason }) => reason) ?? [];
  }

  get notices(): string[] {
    return this.effects.flatMap(({ notice }) => (notice ? `${notice.reason} ${notice.object.name}` : []));
  }

  /** The machine is back on another boot, some time later. */
  reboots(after: number): this {
    const id = `boot-at-${this.now}`;
    const node = { ...this.facts.node, status: offering({}, id).status };
    return this.play({ boot: { id, uptime: 0 }, node }, after);
  }

  /** The workload's pods are these, some time later. */
  sees(pods: Pod[], world: World = this.world, after = 3_000): this {
    this.world = world;
    return this.watch(pods).play({ pods: pods.filter(({ spec }) => spec.nodeName === "a") }, after);
  }
}

export const [WEB_A, WEB_B] = [on("a", "web-0"), on("b", "web-1")];
export const WEB = [WEB_A, WEB_B];
export const DB = [on("a", "db-2"), on("b", "db-0"), on("c", "db-1")];
export const PEERS = DB.slice(1);
export const LOGS = [on("a", "logs-0")];
export const SUCCESSOR = fresh("b", "web-2");
export const LATER = NOW + 2_000;
export const crashing = { state: "Crashing" } as const;
export const unready = { state: "Unready" } as const;
export const badImage = { ...crashing, template: "v2" };
export const rolled = { owner: { generation: 2, template: "v2" } };
export const scaled = (desired: number) => ({ owner: { generation: 2, desired } });
export const refused = (refusal: string, Service?: object | null) => ({
  owner: { refusal, podLabels: { app: "web" } },
  answers: { Service },
});
