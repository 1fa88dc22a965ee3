import { safetyOf } from "../../shared/api/turn.ts";
import type { Facts } from "../facts/facts.ts";
import { incarnationsOf } from "../facts/pod-health.ts";
import { becomes, CHECKPOINT, type Decision, does, readsFirst, waits } from "./decision.ts";
import type { AfterDrain, Maintenance } from "./record/state.ts";
import { entering, rebooted, released } from "./transitions.ts";

/** A turn that a person asked for in order to work on the machine. It stops where another would reboot. */

export function beginMaintenance(turn: AfterDrain, facts: Facts, now: number): Decision {
  const baseline = { ...turn.baseline, incarnations: incarnationsOf(facts.pods) };
  return (
    readsFirst(turn, facts, CHECKPOINT) ??
    becomes({ ...entering(turn, "Maintenance", now), baseline, drain: turn.drain })
  );
}

/** Someone may have the machine open, so nothing ends this but their word. */
export function maintenance(turn: Maintenance, facts: Facts, now: number): Decision {
  const { boot, node, slot, status } = facts;
  if (slot === "Lost") return becomes(released(turn));
  if (status.need?.maintenance !== undefined) {
    // A turn that is rebuilt from a slot in an earlier phase would take a power cycle for its reboot, and uncordon.
    if (slot?.turn?.phase !== "Maintenance") return does(turn);
    const detail = `The node is ${safetyOf(turn)} (${turn.maintenance}). Afterwards run: rota maintain ${node.metadata.name} --done`;
    return waits(turn, { waitingFor: "Maintenance", detail });
  }
  // Pods that have run all along are as good as they look.
  const incarnations = boot.id === turn.bootId ? [] : turn.baseline.incarnations;
  const next = rebooted({ ...turn, baseline: { ...turn.baseline, incarnations } }, boot, now);
  return readsFirst(turn, facts, ["Node"]) ?? becomes(next);
}
