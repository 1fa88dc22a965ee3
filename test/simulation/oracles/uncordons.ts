import { bootOf, isReady, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/** For so long at most, the cordon keeps out pods that have no other node. */
const LONGEST_CORDON = 120_000;
/** A clock that is set may cut that short, and a phase is recorded a little after it begins. */
const SLACK = 5_000;

/**
 * After a reboot, an agent uncordons its node only once the critical DaemonSet's pod has been Ready on the new boot.
 * Excused are a pod that was not Ready throughout the turn until the reboot, and a turn whose slot was taken.
 */
export function checkUncordons(world: World, turns: Turns, report: Report): void {
  const { store, timeline } = world;
  if (!world.scenario.criticalDaemon) return;
  const owed = new WeakSet<Turn>();
  const calledAt = new WeakMap<Turn, number>();
  turns.listeners.accepted.push((turn) => serves(store.get("pods", `daemon-${turn.node}`)) && owed.add(turn));
  store.onChange("pods", ({ name, before, after }) => {
    const turn = name.startsWith("daemon-") ? turns.latest.get(name.slice("daemon-".length)) : undefined;
    if (turn && (!after || (!turn.calledOn && before) || (isReady(after) && bootOf(after) !== turn.boot)))
      owed.delete(turn);
  });
  for (const machine of world.machines.values())
    machine.on("called", () => calledAt.set(turns.latest.get(machine.name) as Turn, timeline.now));
  store.onChange("nodes", ({ name, before, after, by }) => {
    const turn = turns.latest.get(name);
    if (!turn || by.node !== name || !before?.spec?.unschedulable || after?.spec?.unschedulable) return;
    const isDue =
      timeline.now + world.furthestAhead + timeline.clockStep > (calledAt.get(turn) ?? 0) + LONGEST_CORDON - SLACK;
    if (owed.has(turn) && turn.calledOn && by.boot !== turn.calledOn && !turn.lostAt && !isDue)
      report("Uncordon", `${name} was opened before its critical pod was Ready`);
  });
}
