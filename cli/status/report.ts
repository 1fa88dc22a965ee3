import {
  Budgets,
  currentState,
  type FleetNode,
  fleetOf,
  intervalBlockers,
  invalidBlocker,
  isWaiting,
  type Pool,
  policyStatusOf,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import type { Failure } from "../../shared/api/failures.ts";
import { type Blocker, isQueueing } from "../../shared/api/reasons.ts";
import type { Override } from "../../shared/api/state.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { groupBy } from "../../shared/maps.ts";
import { listOf } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { counted } from "../output.ts";
import { failureNotices, faultNotices, flawNotices } from "../read/faults.ts";
import { type Advisory, agentAdvice, noLeaderNotice, stopNotices } from "../read/notices.ts";
import { isGivenUp, summaryOf, type TurnSummary } from "../read/turns.ts";
import { finishesOf } from "./finish.ts";
import { type VersionSummary, versionsOf } from "./versions.ts";

export interface PolicyProgress {
  name: string;
  nodes: number;
  upToDate: number;
  inTurn: number;
  stalled: number;
  waiting: number;
  /** Of those, the ones that more than time and the queue keep waiting. The estimate leaves them out. */
  blocked: number;
  nextWindow?: string;
  estimatedFinish?: string;
}

/** The nodes that wait for one kind of reason, with the reason of the first. */
export interface WaitGroup extends Omit<Blocker, "code" | "cause"> {
  code: Blocker["code"] | "Undecided";
  cause: Blocker["cause"] | "Undecided";
  nodes: string[];
  /** Whether all of them have this very reason. */
  shared: boolean;
}

export interface StatusReport {
  time: string;
  leader?: string;
  nodes: number;
  notices: Advisory[];
  policies: PolicyProgress[];
  versions: VersionSummary[];
  turns: TurnSummary[];
  waiting: WaitGroup[];
  overrides: Override[];
}

export interface StatusScope {
  namespace: string;
  leader?: string;
  /** With `-l`, the nodes to report on. */
  selected?: Pick<ReadonlySet<string>, "has">;
  failures?: readonly Failure[];
}

type Reason = Omit<WaitGroup, "nodes" | "shared">;

const UNDECIDED: Reason = {
  code: "Undecided",
  cause: "Undecided",
  subject: "coordinator",
  message: "The coordinator has not yet given a slot or a reason.",
  unblockedBy: "If this lasts, run: rota doctor",
};
const PASSING = new Set<Reason["code"]>(["Canary", "OutsideWindow", "Frozen"]);

export function statusReport(
  snapshot: Snapshot,
  { namespace, leader, selected, failures = [] }: StatusScope,
  now: number,
): StatusReport {
  const fleet = fleetOf(snapshot, now);
  const state = currentState(snapshot, now);
  const isShown = (name: string): boolean => selected?.has(name) ?? true;
  const fleetNodes = [...fleet.fleetNodes.values()].filter(({ node }) => isShown(node.name));
  const budgets = new Budgets(fleet, snapshot.maxUnavailable, now);
  const reasons = new Map(
    fleetNodes.filter(isWaiting).map((fleetNode) => [fleetNode, reasonsOf(fleetNode, budgets, snapshot, now)]),
  );
  const moving = new Set([...reasons].flatMap(([{ node }, own]) => (own.every(passesByItself) ? node.name : [])));
  const finishes = leader ? finishesOf(snapshot, moving, now) : undefined;

  const progressOf = (whole: Pool): PolicyProgress => {
    const fleetNodes = whole.fleetNodes.filter(({ node }) => isShown(node.name));
    const heldSlots = whole.heldSlots.filter(({ slot }) => isShown(slot.holder));
    const { upToDate, inTurn, stalled, waiting, nextWindow } = policyStatusOf({ ...whole, fleetNodes, heldSlots }, now);
    const queued = fleetNodes.filter(({ node }) => moving.has(node.name));
    const isOpenEnded = heldSlots.some(({ slot }) => slot.turn?.phase === "Maintenance");
    const isMoving = stalled === 0 && !isOpenEnded && queued.length + inTurn > 0;
    const finish = isMoving ? finishes?.get(whole.policy.name) : undefined;
    const counts = { nodes: fleetNodes.length, upToDate, inTurn, stalled, waiting, blocked: waiting - queued.length };
    return { name: whole.policy.name, ...counts, nextWindow, estimatedFinish: finish ? iso(finish) : undefined };
  };
  const pools = [...fleet.pools.values()];
  return {
    time: iso(now),
    leader,
    nodes: fleetNodes.length,
    notices: [
      ...(leader ? [] : [noLeaderNotice(namespace)]),
      ...stopNotices(state),
      ...pools.filter(({ policy }) => policy.problem).map(({ policy }) => invalidBlocker(policy)),
      ...faultNotices(fleetNodes),
      ...failureNotices(failures, selected && fleetNodes),
      ...flawNotices(state),
      ...blindSpots(fleetNodes, namespace),
    ],
    policies: pools.map(progressOf).filter(({ nodes, inTurn }) => !selected || nodes + inTurn > 0),
    versions: versionsOf(fleetNodes, state),
    turns: fleet.heldSlots
      .filter(({ slot }) => isShown(slot.holder))
      .map(summaryOf)
      .sort((a, b) => Number(!a.stall) - Number(!b.stall) || a.startedAt.localeCompare(b.startedAt)),
    waiting: groupsOf(reasons),
    overrides: state.overrides,
  };
}

/** Stored queueing is not rewritten as the queue moves, so it is worked out afresh. */
function reasonsOf(fleetNode: FleetNode, budgets: Budgets, { slots }: Snapshot, now: number): Reason[] {
  const { pool, status } = fleetNode;
  const stored = status.waitReasons ?? [];
  if (stored.length === 0) return [UNDECIDED];
  if (!pool || !stored.every(isQueueing)) return stored;
  const live = [...intervalBlockers(pool.policy, slots, now), ...budgets.blockers(fleetNode, pool)];
  return live.length > 0 ? live : stored;
}

function passesByItself({ code, cause }: Reason): boolean {
  return cause === "Undecided" || PASSING.has(code) || isQueueing({ cause });
}

/** What may need a person comes first, and the plain queue last. */
function groupsOf(reasons: ReadonlyMap<FleetNode, Reason[]>): WaitGroup[] {
  const entries = [...reasons].flatMap(([{ node }, own]) => own.map((reason) => ({ node: node.name, reason })));
  return [...groupBy(entries, ({ reason }) => `${reason.code} ${passesByItself(reason)}`).values()]
    .map((group) => {
      const { code, cause, subject, message, unblockedBy, until } = group[0]?.reason ?? UNDECIDED;
      const nodes = [...new Set(group.map(({ node }) => node))];
      const shared = group.every(({ reason }) => reason.message === message);
      return { code, cause, subject, message, unblockedBy, until, nodes, shared };
    })
    .sort((a, b) => Number(passesByItself(a)) - Number(passesByItself(b)) || b.nodes.length - a.nodes.length);
}

/** Nodes that would otherwise be in no count: nothing is known of them, or nothing governs them. */
function blindSpots(fleetNodes: readonly FleetNode[], namespace: string): Advisory[] {
  const notice = (isOne: (fleetNode: FleetNode) => boolean, problem: string, unblockedBy: string): Advisory[] => {
    const names = fleetNodes
      .filter((fleetNode) => !fleetNode.node.ignored && isOne(fleetNode))
      .map(({ node }) => node.name);
    return names.length > 0
      ? [{ message: `${problem} ${counted(names.length, "node")}: ${listOf(names)}.`, unblockedBy }]
      : [];
  };
  return [
    ...notice(
      ({ status, joining, faults }) => !status.host && !joining && faults.length === 0,
      "No agent has reported from",
      agentAdvice(namespace),
    ),
    ...notice(
      ({ status }) => conditionOf(status, "RebootRequired")?.status === "Unknown",
      "The reboot source cannot be read on",
      "Run: rota doctor",
    ),
    ...notice(isGivenUp, "A released turn has not ended on", "Repair each, delete it, or label it rota.dev/ignore."),
    ...notice(({ pool }) => !pool, "No policy selects", "Rota does not reboot them until a RebootPolicy does."),
  ];
}
