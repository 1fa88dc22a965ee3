import { fleetOf, type Snapshot } from "../../coordinator/planner/index.ts";
import { failuresOn } from "../../shared/api/failures.ts";
import type { Lease } from "../../shared/kube/objects.ts";
import { failureNotices, faultNotices, flawNotices } from "../read/faults.ts";
import { type Check, checked, problem } from "./checks.ts";

/** Refusals that last, and objects that cannot be read. */
export function faultChecks(snapshot: Snapshot, leaderLease: Lease | undefined, now: number): Check[] {
  const fleetNodes = [...fleetOf(snapshot, now).fleetNodes.values()];
  const problems = [
    ...[...faultNotices(fleetNodes), ...failureNotices(failuresOn(leaderLease))].map((notice) =>
      problem("fail", notice),
    ),
    ...flawNotices(snapshot.state).map((notice) => problem("warn", notice)),
  ];
  return checked("Faults", problems, "No write is being refused, and Rota can read what it has stored.");
}
