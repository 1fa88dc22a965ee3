import { ensure } from "../../../shared/maps.ts";
import type { Machine } from "../model/machine.ts";
import { appOf, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import { isOnlyNoisy } from "../noise.ts";
import type { Damage } from "./damage.ts";
import { Survivors } from "./ramp.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * Verdicts on a release. Noise never halts a good one. Once a bad one has failed no node is offered it, until a person
 * lifts the halt. It has failed if it rolls back, or if a turn stalls on a machine that it harms and that is the canary of
 * its kind or the second such. Where there is only noise, it has also failed if a turn stalls while an app of several
 * pods, of which that turn took one, crashes for no reason but the update.
 *
 * Nobody can know of a rollback beside a survivor before the agent has recorded it, or of broken pods where none was
 * Ready. An unknown version halts only its policy.
 */
export function checkVersions(world: World, turns: Turns, damage: Damage, report: Report): void {
  const { store, scenario } = world;
  const machineOf = (turn: Turn) => world.machines.get(turn.node) as Machine;
  const survivors = new Survivors(world, turns);
  /** By turn, the failures that came before its reservation. */
  const forewarned = new WeakMap<Turn, Turn[]>();
  const judged = new WeakSet<Turn>();
  let failures: Turn[] = [];
  const fail = (turn: Turn) => {
    if (!judged.has(turn)) failures = [...failures, turn];
    judged.add(turn);
  };

  turns.listeners.reserved.push((turn) => forewarned.set(turn, failures));
  turns.listeners.offered.push((turn) => {
    if (!machineOf(turn).awaitsTheUpdate || turn.isMaintenance) return;
    const failure = forewarned
      .get(turn)
      ?.find((other) => failures.includes(other) && (turn.update === "known" || other.pool === turn.pool));
    if (failure) report("Failed version", `${turn.node} was offered the update that had failed on ${failure.node}`);
  });
  const hadPods = new WeakSet<Turn>();
  turns.listeners.entered.push((turn) => {
    const isServing = store
      .all("pods")
      .some((it) => it.spec.nodeName === turn.node && appOf(it) === "daemon" && serves(it));
    if (turn.recorded === "BeforeReboot" && isServing && !machineOf(turn).runsTheUpdate) hadPods.add(turn);
    if (turn.recorded === "Rebooting" && !isServing) hadPods.delete(turn);
  });
  for (const machine of world.machines.values()) {
    machine.on("rolledBack", () => {
      const turn = turns.latest.get(machine.name);
      if (turn?.calledOn && !turn.lostAt && turn.update && survivors.of(turn.update).length === 0) fail(turn);
    });
  }

  const appsTaken = new WeakMap<Turn, Set<string>>();
  world.server.on("evicted", (pod, { node = "" }) => {
    const turn = turns.latest.get(node);
    if (turn && serves(pod)) ensure(appsTaken, turn, () => new Set()).add(appOf(pod));
  });
  const hasBrokenAnApp = (turn: Turn) =>
    isOnlyNoisy(scenario) && [...(appsTaken.get(turn) ?? [])].some((app) => damage.provesBroken(app));

  const casualties = new Set<Machine>();
  const casualtyTurns = new WeakSet<Turn>();
  const noteCasualty = (turn: Turn) => {
    const machine = machineOf(turn);
    if (!turn.update || turn.isMaintenance || !turn.calledOn || !hadPods.has(turn) || !machine.isUnwell) return;
    casualties.add(machine);
    casualtyTurns.add(turn);
    if (casualties.size > 1 || survivors.of(turn.update, machine.kind).length === 0) fail(turn);
  };
  turns.listeners.lost.push((turn) => {
    const hasVerdict = store
      .get("leases", turn.slot)
      ?.metadata.annotations?.["rota.dev/released-by"]?.includes(turn.id);
    if (hasVerdict) noteCasualty(turn);
    // A slot that is freed by hand is a person's word that the rollout may go on.
    else if (casualties.delete(machineOf(turn))) failures = failures.filter((it) => !casualtyTurns.has(it));
  });
  store.onChange("leases", ({ name, after }) => {
    const turn = turns.held.get(name) ?? [...turns.latest.values()].findLast(({ slot }) => slot === name);
    const record = after?.metadata.annotations?.["rota.dev/turn"] ?? "";
    if (!turn?.update || turn.isMaintenance || !record.includes(turn.id)) return;
    if (record.includes('"rolledBack":true')) fail(turn);
    if (!record.includes('"stalled":true') || turn.phase === "Rebooting" || turn.lostAt) return;
    noteCasualty(turn);
    if (hasBrokenAnApp(turn)) fail(turn);
  });
  world.on("resumed", () => {
    failures = [];
    casualties.clear();
    // Rota may have halted on the NodeReboot's word, long before the slot shows the failure.
    for (const turn of turns.held.values()) {
      const isHalting = world.state.halts?.some(({ node }) => node === turn.node);
      if (isHalting && world.statusOf(turn.node).turn?.rolledBack) judged.add(turn);
      // It may yet stall on pods that the mended update has not had time to bring back.
      if (turn.phase === "Aborting") judged.add(turn);
    }
  });

  store.onChange("configmaps", () => {
    const [halt] = world.state.halts ?? [];
    if (halt && (scenario.update ?? "good") === "good" && isOnlyNoisy(scenario))
      report("Blame", `a good update was halted: ${halt.reason}`);
  });
}
