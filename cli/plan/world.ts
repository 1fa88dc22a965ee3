import type {
  GateVerdict,
  HeldSlot,
  Member,
  NodeInfo,
  Plan,
  PlannedGrant,
  Snapshot,
} from "../../coordinator/planner/index.ts";
import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import type { Slot } from "../../shared/api/slot.ts";
import { type State, versionKey } from "../../shared/api/state.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { recordOf } from "./suppose.ts";

/** A copy of the cluster in which every turn goes well and every gate passes. It plays the agents' part. */
export class World {
  readonly #start: Snapshot;
  readonly #nodes: Map<string, NodeInfo>;
  readonly #reboots: Map<string, NodeReboot>;
  readonly #slots: Map<string, Slot>;
  readonly #running = new Map<string, { member: Member; endsAt: number }>();
  #state: State;

  constructor(start: Snapshot) {
    this.#start = start;
    this.#nodes = new Map(start.nodes);
    this.#reboots = new Map(start.reboots);
    this.#slots = new Map(start.slots.map((slot) => [slot.name, slot]));
    this.#state = start.state;
  }

  get nextEnd(): number {
    return [...this.#running.values()].reduce((time, { endsAt }) => Math.min(time, endsAt), NEVER);
  }

  snapshot(now: number): Snapshot {
    const passed = this.#start.policies.map<[string, GateVerdict]>(({ name, revision }) => [
      name,
      { policyRevision: revision, checkedAt: NEVER, blockers: [] },
    ]);
    this.#finishTurns(now);
    const slots = [...this.#slots.values()];
    return {
      ...this.#start,
      nodes: this.#nodes,
      reboots: this.#reboots,
      slots,
      state: this.#state,
      gates: new Map(passed),
    };
  }

  /** Stores what a coordinator would: what turns have shown, and when app teams' rules began to delay a node. */
  learn({ state, delayed, fleet }: Plan, now: number): boolean {
    this.#state = state;
    const newlyDelayed = [...delayed]
      .flatMap((name) => fleet.members.get(name) ?? [])
      .filter(({ status }) => !status.delayedSince);
    for (const member of newlyDelayed)
      this.#reboots.set(member.node.name, recordOf(member, { ...member.status, delayedSince: iso(now) }));
    return newlyDelayed.length > 0;
  }

  /** Takes over a turn that is really running. */
  adopt({ slot }: HeldSlot, member: Member, endsAt: number): void {
    this.#slots.set(slot.name, { ...slot, state: "Accepted", turn: undefined, renewedAt: NEVER });
    this.#running.set(slot.name, { member, endsAt });
  }

  begin(grant: PlannedGrant, member: Member, now: number, endsAt: number): void {
    const { slot: name, node: holder, policy } = grant;
    this.#slots.set(name, {
      ...this.#slots.get(name),
      ...{ name, holder, policy, resourceVersion: "", state: "Accepted", turn: undefined, renewedAt: NEVER },
      grant: { ...grant, id: "", by: "", at: iso(now) },
    });
    this.#running.set(name, { member, endsAt });
  }

  #finishTurns(now: number): void {
    for (const [name, { member, endsAt }] of this.#running) {
      const slot = this.#slots.get(name);
      if (!slot || endsAt > now) continue;
      this.#running.delete(name);
      this.#slots.set(name, { ...slot, state: "Free", holder: "", releasedAt: now, completedAt: now });
      this.#bringBack(member, slot.grant?.targetVersion, now);
      // What a real turn has evicted comes back, and reopens its PDBs.
      for (const key of member.slot ? (slot.grant?.pdbs ?? []) : []) {
        const coverage = this.#start.workloads.coverages.get(key);
        if (coverage)
          coverage.pdb = { ...coverage.pdb, allowed: Math.max(1, coverage.pdb.expected - coverage.pdb.desiredHealthy) };
      }
    }
  }

  #bringBack(member: Member, version: string | undefined, now: number): void {
    const { node, status } = member;
    const since = iso(now);
    const blank = {
      bootId: "",
      bootedAt: since,
      versions: [],
      seenReady: true,
      agentVersion: "",
      agentStartedAt: since,
    };
    const before = status.host ?? blank;
    const host = version ? { ...before, version, versions: [{ version, since }, ...before.versions] } : before;
    this.#reboots.set(node.name, recordOf(member, { host }));
    this.#nodes.set(node.name, { ...node, ready: true, cordoned: node.cordoned && !node.marked, marked: false });
    const soaked = version && versionKey(status.host?.os, version);
    if (soaked && !this.#state.soaked.includes(soaked))
      this.#state = { ...this.#state, soaked: [...this.#state.soaked, soaked] };
  }
}
