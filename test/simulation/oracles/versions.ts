import type { Machine } from "../model/machine.ts";
import { appOf, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * The canary, judged when a slot is offered.
 *
 * Until a node has soaked on a version, and for as long as the version is unknown, one node goes at a time. Once it has
 * failed in a turn no node is offered it, until a person lifts the halt. Nobody can know of a proven version's failure
 * before the agent has recorded it, or of broken pods where none was Ready. An unknown version halts only its policy.
 */
export function checkVersions(world: World, turns: Turns, report: Report): void {
  const { store, scenario } = world;
  const machineOf = (turn: Turn) => world.machines.get(turn.node) as Machine;
  const isKnown = !scenario.unknownVersion;
  /** The turns that are to boot the update. */
  const trials = new WeakSet<Turn>();
  /** By turn, the failures that came before its reservation. */
  const forewarned = new WeakMap<Turn, Turn[]>();
  const judged = new WeakSet<Turn>();
  let failures: Turn[] = [];
  let isProven = false;
  const fail = (turn: Turn) => {
    if (!judged.has(turn)) failures = [...failures, turn];
    judged.add(turn);
  };

  turns.listeners.reserved.push((turn) => forewarned.set(turn, failures));
  turns.listeners.offered.push((turn) => {
    if (!machineOf(turn).staged || turn.isMaintenance) return;
    trials.add(turn);
    const failure = forewarned
      .get(turn)
      ?.find((other) => failures.includes(other) && (isKnown || other.pool === turn.pool));
    if (failure) report("Failed version", `${turn.node} was offered the update that had failed on ${failure.node}`);
    const other = [...turns.held.values()].find((each) => each !== turn && trials.has(each) && !each.isMaintenance);
    if (other && !(isProven && isKnown))
      report("Canary", `${turn.node} was offered an ${isKnown ? "unproven" : "unknown"} version beside ${other.node}`);
  });
  const hadPods = new WeakSet<Turn>();
  turns.listeners.accepted.push((turn) => {
    if (store.all("pods").some((pod) => pod.spec.nodeName === turn.node && appOf(pod) === "daemon" && serves(pod)))
      hadPods.add(turn);
  });
  for (const machine of world.machines.values()) {
    machine.on("updateFailed", () => {
      const turn = turns.latest.get(machine.name);
      if (!turn?.calledOn || turn.lostAt || !trials.has(turn) || isProven) return;
      if (hadPods.has(turn) || !machine.runsTheUpdate) fail(turn);
    });
  }
  store.onChange("nodereboots", ({ name, after }) => {
    const { turn } = after?.status ?? {};
    if (turn?.soaked && !turn.maintenance && world.machines.get(name)?.runsTheUpdate) isProven = true;
  });
  store.onChange("leases", ({ name, after }) => {
    const turn = turns.held.get(name) ?? [...turns.latest.values()].findLast(({ slot }) => slot === name);
    const record = after?.metadata.annotations?.["rota.dev/turn"] ?? "";
    if (!turn || !trials.has(turn) || !record.includes(turn.id)) return;
    if (record.includes('"rolledBack":true')) fail(turn);
    if (record.includes('"soaked":true') && machineOf(turn).runsTheUpdate) isProven = true;
  });
  world.on("resumed", () => {
    failures = [];
    // Rota may have halted on the NodeReboot's word, long before the slot shows the failure.
    for (const turn of turns.held.values()) {
      const isHalting = world.state.halts?.some(({ node }) => node === turn.node);
      if (isHalting && world.statusOf(turn.node).turn?.rolledBack) judged.add(turn);
    }
  });
}
