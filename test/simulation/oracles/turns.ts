import type { Pool, Rules } from "../model/policies.ts";
import { PHASE_LABEL } from "../model/policies.ts";
import type { Actor } from "../model/store.ts";
import { isSlot, type World } from "../model/world.ts";

/** Called with the guarantee that was broken, and how. */
export type Report = (guarantee: string, message: string) => void;

/** One holding of one slot, as an onlooker sees it on the Lease. */
export interface Turn {
  id: string;
  slot: string;
  node: string;
  nodeUid?: string;
  pool: Pool;
  /** The policy that the reservation was made under. */
  rules: Rules;
  /** The Lease's phase label, and the last one once the slot is free. */
  phase: string;
  /** It was granted for maintenance, or accepted for one that was asked for meanwhile. */
  isMaintenance: boolean;
  /** Set if its machine needed an update when the slot was offered. */
  update?: "known" | "unknown";
  isSoaked?: boolean;
  /** Its NodeReboot has shown the phase `Maintenance`, and was not deleted before the slot showed it too. */
  wasOpened?: boolean;
  /** The phase that the NodeReboot last showed. */
  recorded?: string;
  /** The boot on which the agent accepted it. */
  boot?: string;
  /** The boot on which logind got a call that it did not refuse. */
  calledOn?: string;
  /** By phase, the boot on which its hook last passed. */
  answered: Map<string, string>;
  /** The store's version when the slot was freed or deleted. */
  lostAt?: number;
}

export const ABORTABLE = ["BeforeReboot", "Draining", "AfterDrain"];

type Listener = (turn: Turn, by: Actor) => void;

/** Follows the slots for the oracles. */
export class Turns {
  readonly listeners = {
    reserved: [] as Listener[],
    offered: [] as Listener[],
    accepted: [] as Listener[],
    /** Its NodeReboot shows another phase. */
    entered: [] as Listener[],
    /** Its NodeReboot or its slot says that the node has proved healthy. */
    soaked: [] as Listener[],
    lost: [] as Listener[],
  };
  /** By slot. */
  readonly held = new Map<string, Turn>();
  /** By node, the turn that it accepted last. */
  readonly latest = new Map<string, Turn>();

  constructor(world: World) {
    const { store } = world;
    const rulesByRevision = new Map<string, Rules>();
    const remember = () => {
      for (const { metadata } of store.all("rebootpolicies"))
        rulesByRevision.set(`${metadata.uid}/${metadata.generation}`, world.rules[metadata.name as Pool]);
    };
    remember();
    store.onChange("rebootpolicies", remember);

    const noteSoak = (turn: Turn, by: Actor) => {
      if (turn.isSoaked) return;
      turn.isSoaked = true;
      for (const listener of this.listeners.soaked) listener(turn, by);
    };
    store.onChange("nodereboots", ({ name, after, by }) => {
      const [turn, record] = [this.latest.get(name), after?.status?.turn];
      if (turn && !after && ABORTABLE.includes(turn.phase)) turn.wasOpened = false;
      if (!turn || record?.id !== turn.id) return;
      if (record.soaked) noteSoak(turn, by);
      turn.wasOpened ||= record.phase === "Maintenance";
      if (record.phase === turn.recorded) return;
      turn.recorded = record.phase;
      for (const listener of this.listeners.entered) listener(turn, by);
    });
    store.onChange("leases", ({ name, after, version, by }) => {
      if (!isSlot(name)) return;
      const tell = (event: keyof Turns["listeners"], turn: Turn) => {
        for (const listener of this.listeners[event]) listener(turn, by);
      };
      const node = after?.spec?.holderIdentity;
      const phase = after?.metadata.labels?.[PHASE_LABEL] ?? "";
      const turn = this.held.get(name);
      const record = after?.metadata.annotations?.["rota.dev/turn"] ?? "";
      if (turn && record.includes(turn.id) && record.includes('"soaked":true')) noteSoak(turn, by);
      if (turn && turn.node !== node) {
        this.held.delete(name);
        turn.lostAt = version;
        tell("lost", turn);
      }
      if (!node) return;
      if (turn?.node !== node) {
        const { id, nodeUid, policy, policyRevision, maintenance } = JSON.parse(
          after.metadata.annotations?.["rota.dev/grant"] ?? "{}",
        );
        const rules = rulesByRevision.get(policyRevision) as Rules;
        const reserved = {
          id,
          slot: name,
          node,
          nodeUid,
          pool: policy,
          rules,
          phase,
          isMaintenance: !!maintenance,
          answered: new Map(),
        };
        this.held.set(name, reserved);
        return tell("reserved", reserved);
      }
      const previous = turn.phase;
      turn.phase = phase;
      const machine = world.machines.get(node);
      if (previous === "Reserved" && phase !== previous) {
        if (machine?.isNeeded) turn.update = machine.staged && !world.scenario.unknownVersion ? "known" : "unknown";
        tell("offered", turn);
      }
      if (by.role !== "agent" || turn.boot) return;
      turn.boot = by.boot;
      turn.isMaintenance ||= record.includes('"maintenance":');
      this.latest.set(node, turn);
      tell("accepted", turn);
    });
  }
}
