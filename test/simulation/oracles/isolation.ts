import type { World } from "../model/world.ts";
import type { Report } from "./turns.ts";

/** Time for a refusal to abort a turn, and then to show. */
const SHORTEST = 35_000;
/** Time for every other node's turn, and for a few tries of the refused node in between. */
const LONGEST = 8 * 60_000;

/**
 * G10. Once all other faults are over, a lasting refusal stays until every node that it does not touch has had its
 * reboot. It is lifted sooner only if it pins a node that is away, which then rightly counts against the budget.
 * Returns what to do each second from then on.
 */
export function checkIsolation(world: World, report: Report): (calmFor: number) => void {
  const { server, timeline } = world;
  // Each call that logind ignores costs a turn five minutes, long after the fault has struck.
  let calledAt = 0;
  for (const machine of world.machines.values())
    machine.on("called", () => {
      calledAt = timeline.now;
    });
  return (calmFor) => {
    const lasting = [...server.refusals].filter(({ isLasting }) => isLasting);
    if (lasting.length === 0) return;
    const untouched = [...world.machines.values()].filter(({ name }) => !lasting.some(({ touches }) => touches(name)));
    const stopped = untouched.filter((machine) => machine.awaitsItsTurn).map(({ name }) => name);
    if (stopped.length === 0 || (calmFor >= SHORTEST && lasting.some(({ pins }) => pins()))) {
      for (const refusal of lasting) server.lift(refusal);
    } else if (Math.min(calmFor, timeline.now - calledAt) > LONGEST) {
      const met = lasting.flatMap((refusal) => refusal.met ?? []);
      const waits = stopped.map((node) => `${node} (${world.statusOf(node).waitingFor})`);
      report("G10", `${waits} got no turn while ${met.join(" and ")}`);
    }
  };
}
