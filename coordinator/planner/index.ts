/** All that the operator's commands use of the coordinator. */

export { ClusterView, type Extras } from "./cluster-view.ts";
export { DrainChecks } from "./drain-checks.ts";
export {
  type Fleet,
  fleetOf,
  type HeldSlot,
  isCounted,
  isWaiting,
  type Member,
  type Pool,
  turnsSinceOf,
} from "./fleet.ts";
export { Ledger, limitOf } from "./ledger.ts";
export { MemberChecks } from "./member-checks.ts";
export { audit, type Finding } from "./pdb/audit.ts";
export { type Circumstances, circumstancesOf } from "./pdb/diagnosis.ts";
export { isExempt, pdbsNeedingTemplates, readTemplates, standingOf } from "./pdb/exemption.ts";
export type { Obstacle } from "./pdb/obstacles.ts";
export { isClosed } from "./pdb/pdb-info.ts";
export { relaxationOf, restorePdb } from "./pdb/relaxation.ts";
export { doubtfulPdbs, readWantedPods } from "./pdb/wanted-pods.ts";
export { type Plan, type PlannedGrant, plan } from "./plan.ts";
export { countOf, type Policy, policyOf } from "./policies.ts";
export { metadataProblem, strayFieldProblem } from "./policy-mistakes.ts";
export { isUpToDate, policyStatusOf } from "./policy-status.ts";
export { policyWarningsOf } from "./policy-warnings.ts";
export { intervalBlockers, invalidBlocker, NO_POLICY } from "./pool-checks.ts";
export { isRivalOperator, rivalAgentOf, rivalBlocker } from "./rivals.ts";
export { type GateVerdict, type NodeInfo, nodeInfoOf, type Snapshot } from "./snapshot.ts";
export { deadNodeAdvice, describeStall, releaseAdvice, stallOf } from "./stalls.ts";
export { surgerOf, surgeSettingOf } from "./surging.ts";
export { taintPatch } from "./taints.ts";
export { currentState, withTurnResults } from "./turn-results.ts";
