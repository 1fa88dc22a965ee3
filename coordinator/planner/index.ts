/** All that the operator's commands use of the planner. */

export { DrainChecks } from "./explain/drain-checks.ts";
export { isUpToDate, policyStatusOf } from "./explain/policy-status.ts";
export { policyWarningsOf } from "./explain/policy-warnings.ts";
export { intervalBlockers, invalidBlocker, NO_POLICY } from "./explain/pool-checks.ts";
export { rivalBlocker } from "./explain/rivals.ts";
export {
  type Fleet,
  type FleetNode,
  fleetOf,
  type HeldSlot,
  isCounted,
  isUnreportedBoot,
  isWaiting,
  type Pool,
  turnsSinceOf,
} from "./fleet/fleet.ts";
export { describeSighting, type Sighting, sightingOf } from "./fleet/sighting.ts";
export type { Snapshot } from "./fleet/snapshot.ts";
export { deadNodeAdvice, describeStall, releaseAdvice, stallOf } from "./fleet/stalls.ts";
export { type Prospects, prospectsOf } from "./forecast/bound.ts";
export { type Forecast, finishOf, forecast, type Wave } from "./forecast/forecast.ts";
export { supposing } from "./forecast/suppose.ts";
export { GUESSED_TURN } from "./forecast/turn-length.ts";
export { isGoverned, type WorstMoment, worstMomentsOf } from "./forecast/worst-moments.ts";
export { Budgets } from "./grant/budgets.ts";
export type { Plan } from "./grant/pass.ts";
export { plan } from "./grant/plan.ts";
export { taintPatch } from "./grant/taints.ts";
export { audit, type PdbFinding } from "./pdb/audit.ts";
export { type Circumstances, circumstancesOf } from "./pdb/diagnosis.ts";
export { isExempt, pdbsNeedingTemplates, standingOf } from "./pdb/exemption.ts";
export type { Obstacle } from "./pdb/obstacles.ts";
export { surgerOf } from "./pdb/surging.ts";
export { type Policy, policyOf } from "./policy/policies.ts";
export { metadataProblem, strayFieldProblem } from "./policy/policy-mistakes.ts";
export { SUPPOSED_UID } from "./policy/variants.ts";
export type { RampStep } from "./releases/ramp.ts";
export { currentState, type Ruling, verdictOnRelease, withTurnResults } from "./releases/turn-results.ts";
