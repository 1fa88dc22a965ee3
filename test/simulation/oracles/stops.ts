import type { Machine } from "../model/machine.ts";
import type { World } from "../model/world.ts";
import { whenItLasts } from "./patience.ts";
import { ABORTABLE, type Report, type Turn, type Turns } from "./turns.ts";

/** The agent reads rota-state every two seconds. */
const SECONDS_TO_ABORT = 4;

interface Stop {
  name: "Pause" | "Halt" | "Hold";
  /** What an agent has to read in order to know of it. */
  storedIn: string;
  applies(world: World, machine: Machine): unknown;
}

const STOPS: Stop[] = [
  { name: "Pause", storedIn: "configmaps", applies: ({ state }) => state.pauses?.length },
  {
    name: "Halt",
    storedIn: "configmaps",
    applies: ({ state }, { staged }) => staged && state.halts?.some(({ version }) => version === staged),
  },
  {
    name: "Hold",
    storedIn: "nodes",
    applies: ({ store }, { name }) => store.get("nodes", name)?.metadata.annotations?.["rota.dev/hold"],
  },
];

/**
 * Pauses, halts and holds. One that has been in force since the reservation forbids the offer, one since the turn
 * entered `Draining` forbids an eviction, and one since the agent's last consistent read in `Rebooting` forbids the
 * call. Before the reboot, a sound agent aborts within seconds.
 */
export function checkStops(world: World, turns: Turns, report: Report): void {
  const { store, server } = world;
  const inForce = (node: string) => STOPS.filter(({ applies }) => applies(world, world.machines.get(node) as Machine));
  /** By turn, the stops that its next step should know of. */
  const known = new Map<Turn, Stop[]>();
  const begin = (turn: Turn | undefined) => turn && known.set(turn, inForce(turn.node));
  const judge = (turn: Turn | undefined, what: string) => {
    const stop = turn && known.get(turn)?.find((each) => inForce(turn.node).includes(each));
    if (stop) report(stop.name, `${turn.node} ${what} in spite of a ${stop.name.toLowerCase()}`);
  };
  for (const plural of ["nodes", "configmaps"] as const) {
    store.onChange(plural, () => {
      for (const [turn, stops] of known) {
        const left = stops.filter((stop) => inForce(turn.node).includes(stop));
        known.set(turn, left);
      }
    });
  }
  turns.listeners.reserved.push(begin);
  turns.listeners.offered.push((turn) => judge(turn, "was offered a slot"));
  turns.listeners.entered.push((turn) => {
    if (turn.recorded === "Draining" || turn.recorded === "Rebooting") begin(turn);
  });
  server.on("evicted", (_, { node = "", isLate }) => isLate || judge(turns.latest.get(node), "was drained"));
  server.on("read", ({ plural }, { node = "" }) => {
    const turn = turns.latest.get(node);
    if (turn?.recorded !== "Rebooting") return;
    const knows = (stop: Stop) => stop.storedIn === plural || known.get(turn)?.includes(stop);
    known.set(turn, inForce(node).filter(knows));
  });
  for (const machine of world.machines.values()) {
    machine.on("called", () => {
      const turn = turns.latest.get(machine.name);
      judge(turn, "was told to reboot");
      begin(turn);
    });
  }

  function* ignored(): Iterable<string> {
    for (const { node, recorded = "" } of server.hasBeenOpen ? turns.held.values() : []) {
      if (!ABORTABLE.includes(recorded) || !world.machines.get(node)?.agent?.isSound) continue;
      if (!world.statusOf(node).turn) continue;
      for (const { name } of inForce(node)) yield `${name}: the turn of ${node} has gone on in spite of it`;
    }
  }
  whenItLasts(world, SECONDS_TO_ABORT, ignored, (wrong) => report(...(wrong.split(": ") as [string, string])));
}
