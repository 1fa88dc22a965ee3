import type { Blocker, WaitCode } from "../../../shared/api/reasons.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { withBudget } from "../policy/variants.ts";
import { type Forecast, type ForecastOptions, finishOf, forecast } from "./forecast.ts";

/** What keeps a rollout from ending sooner. */
export interface Bound {
  by: "Budget" | "Window" | "Room" | "Workload" | "ControlPlane" | "Topology" | "Ramp" | "Wait";
  subject: string;
  message: string;
}

export interface Prospects {
  /** Unset if no node waits for another. */
  bound?: Bound;
  /** With this `maxUnavailable` in every policy the rollout ends as soon as with any. */
  largestUsefulBudget?: number;
  soonestFinish?: string;
}

const KINDS: Partial<Record<WaitCode, Bound["by"]>> = {
  NoBudget: "Budget",
  OutsideWindow: "Window",
  Frozen: "Window",
  NoRoom: "Room",
  WorkloadDegraded: "Workload",
  OtherTopology: "Topology",
  Canary: "Ramp",
};
/** Each try plays the whole rollout, so a large cluster gets fewer, and an answer that may be higher than needed. */
const NODES_TO_TRY = 900;

export function prospectsOf(played: Forecast, snapshot: Snapshot, now: number, options: ForecastOptions): Prospects {
  const nodes = nodeCountOf(played);
  if (nodes < 2) return { bound: boundOf(played) };
  const under = (budget: number): Forecast =>
    forecast({ ...snapshot, policies: snapshot.policies.map((each) => withBudget(each, budget)) }, now, options);
  const wasLimited = played.delays.some(({ reason }) => reason.cause === "BudgetInUse");
  const widest = wasLimited ? under(snapshot.nodes.size) : played;
  const isAsGood = (other: Forecast): boolean =>
    nodeCountOf(other) >= nodeCountOf(widest) && finishOf(other.waves) <= finishOf(widest.waves);

  const best = isAsGood(played) ? played : widest;
  // Nodes that are down take their share of a budget too.
  const away = [...snapshot.nodes.values()].filter(({ ready, cordoned, marked }) => (!ready || cordoned) && !marked);
  let [low, high] = [best === played ? 1 : played.width + 1, best.width + away.length];
  for (let tries = NODES_TO_TRY / nodes; low < high && tries >= 1; tries--) {
    const middle = Math.floor(Math.sqrt(low * high));
    if (isAsGood(under(middle))) high = middle;
    else low = middle + 1;
  }
  const bound = boundOf(best === played ? widest : played) ?? boundOf(played);
  return { bound, largestUsefulBudget: high, soonestFinish: iso(finishOf(best.waves)) };
}

function nodeCountOf({ waves }: Forecast): number {
  return waves.reduce((count, { nodes }) => count + nodes.length, 0);
}

function boundOf({ delays: [longest] }: Forecast): Bound | undefined {
  return longest && { by: kindOf(longest.reason), subject: longest.reason.subject, message: longest.reason.message };
}

function kindOf({ code, cause }: Blocker): Bound["by"] {
  if (cause === "PdbInUse") return "Workload";
  return cause === "ControlPlaneInTurn" ? "ControlPlane" : (KINDS[code] ?? "Wait");
}
