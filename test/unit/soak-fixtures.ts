import type { Inquiry, NodeNow, OwnerNow } from "../../agent/facts/inquiries.ts";
import { podHealthsOf } from "../../agent/facts/pod-health.ts";
import { baselineOf } from "../../agent/turn/baseline.ts";
import { encode } from "../../agent/turn/codec.ts";
import { targetOf } from "../../agent/turn/drain-targets.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE } from "../../shared/time/duration.ts";
import { NOW, pod } from "./drain-fixtures.ts";
import { factsOf, NO_DRAIN, stateIn, TurnPlayer } from "./turn-fixtures.ts";

export const CORDONED_AT = NOW - 2 * MINUTE;
const STATES = {
  Ready: (startedAt: string) => ({ running: { startedAt } }),
  Unready: (startedAt: string) => ({ running: { startedAt } }),
  Crashing: () => ({ waiting: { reason: "CrashLoopBackOff", message: "back-off 10s" } }),
};

export interface Life {
  state?: keyof typeof STATES;
  template?: string;
  /** Default: long before the turn. */
  createdAt?: number;
  /** When its state began. */
  since?: number;
  annotations?: Record<string, string>;
}

/** "web-0" and "db-0" belong to a ReplicaSet and a StatefulSet, and "logs-0" to a DaemonSet. No node means Pending. */
export function on(nodeName: string, name: string, life: Life = {}): Pod {
  const { state = "Ready", template = "v1", createdAt = NOW - DAY, since = createdAt, annotations } = life;
  const kind = { db: "StatefulSet", logs: "DaemonSet" }[name.replace(/-\d+$/, "")];
  const labels = { "controller-revision-hash": template };
  const metadata = { uid: `${name}@${createdAt}`, creationTimestamp: iso(createdAt), labels };
  const running = {
    conditions: [{ type: "Ready", status: state === "Ready" ? "True" : "False", lastTransitionTime: iso(since) }],
    containerStatuses: [{ name: "main", state: STATES[state](iso(createdAt)) }],
  };
  const message = "0/3 nodes are available: 3 Insufficient cpu.";
  const pending = { phase: "Pending", conditions: [{ type: "PodScheduled", status: "False", message }] };
  return pod(name, { kind, annotations, metadata, spec: { nodeName }, status: nodeName ? running : pending });
}

/** A pod that was created after the eviction. */
export function fresh(nodeName: string, name: string, life: Life = {}): Pod {
  return on(nodeName, name, { createdAt: NOW, ...life });
}

export interface World {
  owner?: OwnerNow;
  /** Node "b" runs the old version, "c" the target, and "lost" is lost. */
  nodes?: Record<string, Partial<NodeNow>>;
  answers?: Partial<Record<Inquiry["kind"], unknown>>;
}

/** Node "a"'s turn from version 1 to 2, over one workload. */
export class SoakPlayer extends TurnPlayer {
  world: World = {};

  constructor(before: Pod[], phase: Turn["phase"] = "Soaking", spec: object = {}, owner: OwnerNow = {}) {
    const own = before.filter((each) => each.spec.nodeName === "a");
    const everyPod = podHealthsOf(before);
    const asItWas = { selector: "app", generation: 1, template: "v1", ...owner };
    const ready = everyPod.filter((each) => each.ready).length;
    const owners = [{ ...asItWas, ...everyPod[0].owner, namespace: "shop", ready, pods: podHealthsOf(own), everyPod }];
    const timeline = [{ phase: "Draining", at: iso(CORDONED_AT) }];
    const { baseline } = baselineOf(stateIn("Draining", spec, { timeline }), factsOf({ pods: own, owners }));
    const drain = { ...NO_DRAIN, targets: own.map((each) => targetOf(each, false)) };
    const record = { baseline, drain, fromVersion: "1", targetVersion: "2" };
    super(stateIn(phase, spec, { ...record, timeline: [...timeline, { phase, at: iso(NOW) }] }));
    this.answer = ({ kind, about }) => {
      if (kind === "Owner") return { uid: about.uid, desired: before.length, ...asItWas, ...this.world.owner };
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

  /** The workload's pods are these, some time later. */
  sees(pods: Pod[], world: World = this.world, after = 3_000): this {
    this.world = world;
    return this.watch(pods).play({ pods: pods.filter(({ spec }) => spec.nodeName === "a") }, after);
  }
}
