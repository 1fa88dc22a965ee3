import { decode, encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { begun, ended, entering, rebooted } from "../../agent/turn/transitions.ts";
import type { GateCheck, Snapshot, SpareCapacity } from "../../coordinator/planner/fleet/snapshot.ts";
import type { Plan } from "../../coordinator/planner/grant/pass.ts";
import { plan } from "../../coordinator/planner/grant/plan.ts";
import { type Policy, policyOf } from "../../coordinator/planner/policy/policies.ts";
import type { Round } from "../../coordinator/round.ts";
import type { Need, NodeReboot, NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import type { TurnPhase } from "../../shared/api/phases.ts";
import type { Amount } from "../../shared/api/policy-fields.ts";
import type { Blocker, WaitCode } from "../../shared/api/reasons.ts";
import { SLOT_DURATION, type Slot } from "../../shared/api/slot.ts";
import { EMPTY_STATE, type State } from "../../shared/api/state.ts";
import type { Labels, Metadata, Taint } from "../../shared/kube/objects.ts";
import { Cluster } from "../../shared/model/cluster/cluster.ts";
import { type NodeInfo, nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { scaledInfoOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
import { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, parseDuration } from "../../shared/time/duration.ts";

/** A Monday. */
export const START = Date.parse("2026-06-01T12:00:00Z");
export const ZONE = "topology.kubernetes.io/zone";
export const CONTROL_PLANE = { "node-role.kubernetes.io/control-plane": "" };

export interface NodeOptions {
  labels?: Labels;
  annotations?: Labels;
  taints?: Taint[];
  ready?: boolean;
  cordoned?: boolean;
  /** Milliseconds since it registered. Default: a week. */
  age?: number;
  os?: string;
  /** Default: 64. */
  cpus?: number;
}

/** A cluster on paper, for the planner and what follows it. Nothing moves, not even time, until a test says so. */
export class World {
  now = START;
  state: State = EMPTY_STATE;
  maxUnavailable?: Amount;
  readonly nodes = new Map<string, NodeInfo>();
  readonly reboots = new Map<string, NodeReboot>();
  readonly slots = new Map<string, Slot>();
  readonly policies = new Map<string, Policy>();
  readonly gates = new Map<string, GateCheck>();
  readonly placement = new PlacementIndex();
  readonly cluster = new Cluster(this.placement);
  spares?: Map<string, SpareCapacity>;
  #serial = 0;

  /** The nodes run flatcar 1.0 and need nothing. `policy` is the spec of "default", and `null` applies none. */
  constructor(nodes: string[] | Record<string, NodeOptions> = [], policy: object | null = {}) {
    for (const [name, options] of Array.isArray(nodes) ? nodes.map((n) => [n, {}] as const) : Object.entries(nodes))
      this.setNode(name, options);
    if (policy) this.setPolicy(policy);
  }

  setPolicy(spec: object, name = "default"): void {
    const { generation = 0, status } = this.policies.get(name) ?? {};
    this.policies.set(name, policyOf({ metadata: this.#metadata(name, { generation: generation + 1 }), spec, status }));
  }

  /** Adds the node, or replaces all that its Node says. */
  setNode(name: string, options: NodeOptions = {}): void {
    const { labels, annotations, taints, ready = true, cordoned, age = 7 * DAY, os = "flatcar" } = options;
    const since = iso(this.now - age);
    const metadata = this.#metadata(name, { labels, annotations, creationTimestamp: since });
    const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: since }];
    const node = {
      metadata,
      spec: { taints, unschedulable: cordoned },
      status: { conditions, allocatable: { pods: "110", cpu: String(options.cpus ?? 64) } },
    };
    const previous = this.nodes.get(name);
    this.nodes.set(name, nodeInfoOf(node, previous));
    this.placement.setNode(this.nodes.get(name), previous);
    if (this.reboots.has(name)) return;
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: metadata.uid }];
    const boot = { bootId: "first", bootedAt: since, os, version: "1.0", versions: [{ version: "1.0", since }] };
    const host = { ...boot, seenReady: ready, agentVersion: "test", agentStartedAt: since };
    this.reboots.set(name, { metadata: this.#metadata(name, { ownerReferences }) });
    this.report(name, { host });
  }

  deleteNode(name: string): void {
    this.placement.setNode(undefined, this.nodes.get(name));
    this.nodes.delete(name);
    this.reboots.delete(name);
  }

  /** A Ready pod of an owner with no scale, in the namespace "default". */
  addPod(name: string, node: string, more: { labels?: Labels; annotations?: Labels } = {}): void {
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: name, controller: true }];
    const metadata = this.#metadata(name, { ...more, namespace: "default", ownerReferences });
    const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    const pod = podInfoOf({ metadata, spec: { nodeName: node }, status });
    this.cluster.setPod(pod);
    this.cluster.setWorkload(scaledInfoOf(workloadRefOf(pod), { uid: name }));
  }

  /** Over the pods labelled `app: <name>`, which are all healthy. */
  addPdb(name: string, { pods, maxUnavailable }: { pods: number; maxUnavailable: number }): void {
    const counts = { currentHealthy: pods, desiredHealthy: pods - maxUnavailable, expectedPods: pods };
    const pdb = pdbInfoOf({
      metadata: this.#metadata(name, { namespace: "default" }),
      spec: { selector: { matchLabels: { app: name } }, maxUnavailable },
      status: { ...counts, observedGeneration: 1, disruptionsAllowed: maxUnavailable },
    });
    this.cluster.setPdb(pdb);
  }

  status(name: string): NodeRebootStatus {
    return this.reboots.get(name)?.status ?? {};
  }

  /** As the node's agent would: these fields, and the phase and the condition that restate them. */
  report(name: string, fields: NodeRebootStatus): void {
    const { metadata } = present(this.reboots.get(name), `a NodeReboot ${name}`);
    const status = { ...this.status(name), ...fields };
    const verdict = { status: status.need ? "True" : "False", reason: "", message: "" } as const;
    const conditions = fields.conditions ?? [{ type: "RebootRequired", ...verdict, lastTransitionTime: iso(this.now) }];
    const phase = status.turn?.phase ?? (status.need ? "Waiting" : "Idle");
    this.reboots.set(name, { metadata, status: { ...status, phase, conditions } });
  }

  /** A need with no version, on these nodes (default: all). */
  request(names: string | string[] = [...this.nodes.keys()], need: Partial<Need> = {}): void {
    for (const name of [names].flat()) {
      const since = this.status(name).need?.since ?? iso(this.now);
      this.report(name, { need: { since, sources: ["request"], ...need } });
    }
  }

  stage(targetVersion: string, names?: string | string[]): void {
    this.request(names, { sources: ["update-engine"], targetVersion });
  }

  /** Takes a duration or a date. Holders renew their slots, unless they are rebooting. */
  advance(to: string): void {
    this.now = /^\d{4}-/.test(to) ? Date.parse(to) : this.now + parseDuration(to);
    for (const slot of this.slots.values()) {
      if (slot.holder && slot.turn?.phase !== "Rebooting" && slot.renewedAt + SLOT_DURATION / 2 < this.now)
        this.slots.set(slot.name, { ...slot, renewedAt: this.now });
    }
  }

  snapshot(): Snapshot {
    const { nodes, reboots, state, cluster, gates, maxUnavailable } = this;
    const [slots, policies] = [[...this.slots.values()], [...this.policies.values()]];
    return {
      nodes,
      reboots,
      slots,
      policies,
      state,
      cluster,
      placement: this.placement,
      spares: this.spares,
      gates,
      maxUnavailable,
      mayReap: false,
      coordinatorVersion: "test",
    };
  }

  plan(): Plan {
    return plan(this.snapshot(), this.now);
  }

  round(): Round {
    return { snapshot: this.snapshot(), plan: this.plan(), now: this.now };
  }

  why(name: string): Blocker[] {
    return this.plan().waiting.get(name) ?? [];
  }

  causes(name: string) {
    return this.why(name).map(({ cause }) => cause);
  }

  codes(name: string): WaitCode[] {
    return this.why(name).map(({ code }) => code);
  }

  holders(): string[] {
    return [...this.slots.values()].flatMap(({ holder }) => holder || []).sort();
  }

  /** One pass of the coordinator, whose every offer is accepted. Returns the nodes that got one. */
  grant(): string[] {
    const { grants, state } = this.plan();
    this.state = state;
    for (const { slot: name, ...planned } of grants) {
      const grant = { ...planned, id: `turn-${++this.#serial}`, by: "test", at: iso(this.now) };
      const slot = { name, resourceVersion: "1", policy: grant.policy, holder: grant.node, renewedAt: this.now };
      this.slots.set(name, { ...this.slots.get(name), ...slot, state: "Accepted", grant, outcome: undefined });
      const { host } = this.status(grant.node);
      const boot = { id: host?.bootId ?? "", uptime: 0, os: host?.os, version: host?.version };
      this.setTurn(grant.node, encode(begun(name, grant, this.status(grant.node), boot, this.now)));
    }
    return grants.map(({ node }) => node);
  }

  turn(name: string): Turn {
    return present(this.status(name).turn, `a turn on ${name}`);
  }

  setTurn(name: string, turn: Turn): void {
    this.report(name, { turn });
    const slot = this.slots.get(turn.slot);
    if (slot?.holder === name) this.slots.set(slot.name, { ...slot, turn, renewedAt: this.now });
  }

  enter(name: string, phase: TurnPhase): void {
    this.setTurn(name, {
      ...this.turn(name),
      ...entering(decode(this.turn(name)), phase, this.now),
      waitingFor: undefined,
      detail: undefined,
      stalled: undefined,
    });
  }

  /** The node comes up, on its target version unless another is given, and soaks. */
  boot(name: string, version = this.turn(name).targetVersion ?? this.status(name).host?.version ?? ""): void {
    const before = present(this.status(name).host, `an agent on ${name}`);
    const [bootId, bootedAt] = [`boot-${++this.#serial}`, iso(this.now)];
    const versions = [...(version === before.version ? [] : [{ version, since: bootedAt }]), ...before.versions];
    this.report(name, { host: { ...before, bootId, bootedAt, version, versions }, need: undefined });
    this.setTurn(name, encode(rebooted(decode(this.turn(name)), { id: bootId, uptime: 0, version }, this.now)));
    this.enter(name, "Soaking");
  }

  /** Ends these turns (default: all) and frees their slots. A node that has neither booted nor aborted boots first. */
  finish(names: string | string[] = this.holders(), { soaked = true } = {}): void {
    for (const name of [names].flat()) {
      if (!this.turn(name).newBootId && !this.turn(name).abort) this.boot(name);
      const turn = encode(ended(decode(this.turn(name)), soaked && !this.turn(name).abort));
      const slot = present(this.slots.get(turn.slot), `the slot of ${name}`);
      const times = { releasedAt: this.now, completedAt: turn.abort ? slot.completedAt : this.now };
      this.slots.set(slot.name, { ...slot, ...times, state: "Free", holder: "", turn, outcome: turn.outcome });
      this.report(name, closed(this.status(name), turn, this.now));
    }
  }

  abort(name: string, message = "The drain timed out."): void {
    this.setTurn(name, { ...this.turn(name), abort: { cause: "Failure", message } });
    this.enter(name, "Aborting");
    this.finish(name);
  }

  /** Grants and finishes, a minute apart, until nothing more is granted. Returns who went together. */
  rollOut(): string[][] {
    const waves: string[][] = [];
    for (let wave = this.grant(); wave.length > 0; wave = this.grant()) {
      waves.push(wave);
      this.advance("1m");
      this.finish(wave);
    }
    return waves;
  }

  #metadata(name: string, more: Partial<Metadata>): Metadata {
    return { name, uid: `uid-${name}`, resourceVersion: "1", creationTimestamp: iso(this.now), ...more };
  }
}

/** n00, n01 and so on, which sort in the order they count. */
export function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `n${String(index).padStart(2, "0")}`);
}

function present<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`This needs ${what}.`);
  return value;
}
