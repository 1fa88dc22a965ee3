import {
  deadNodeAdvice,
  type Fleet,
  isCounted,
  isWaiting,
  type Member,
  NO_POLICY,
  type Plan,
  plan,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { CAUSES, type Cause } from "../../shared/api/causes.ts";
import type { Failure } from "../../shared/api/failures.ts";
import { HOLD } from "../../shared/api/names.ts";
import type { HostRecord, Need, PastTurn, Turn } from "../../shared/api/node-reboot.ts";
import { type Blocker, isQueueing, isSameReason } from "../../shared/api/reasons.ts";
import type { State } from "../../shared/api/state.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { haltBlocker, holdBlocker } from "../../shared/rules/stops.ts";
import { listOf } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { counted } from "../output.ts";
import { failureNotices, flawNotices } from "../read/faults.ts";
import { agentAdvice, type Notice, noLeaderNotice } from "../read/notices.ts";
import { isGivenUp, summaryOf, type TurnSummary } from "../read/turns.ts";
import { span } from "../screen.ts";

export interface Reason extends Blocker {
  since?: string;
  /** Who is in the way right now. */
  detail?: string;
}

export interface WhyReport {
  node: string;
  time: string;
  /** `Unknown` without an agent, or with a source that cannot be read. */
  state: "UpToDate" | "Waiting" | "InTurn" | "Unknown";
  policy?: string;
  host?: HostRecord;
  need?: Need & { message?: string };
  notices: Notice[];
  reasons: Reason[];
  turn?: TurnSummary & Pick<Turn, "timeline" | "abort" | "hooks" | "rolledBack">;
  history: PastTurn[];
}

export interface WhyScope {
  namespace: string;
  hasLeader: boolean;
  /** Whether the snapshot has pods and PDBs. Without them, what the coordinator stored about them stands. */
  hasWorkloads: boolean;
  /** Undefined if that could not be looked up. */
  hasAgentPod?: boolean;
  failures?: readonly Failure[];
}

/** Only the coordinator asks the gates, and only it hears the API server refuse its writes. */
const KNOWN_TO_COORDINATOR: readonly Cause[] = ["GateShut", "GrantRefused", "StateRefused"];

/** Undefined if there is neither such a Node nor a slot in its name. */
export function whyReport(name: string, snapshot: Snapshot, scope: WhyScope, now: number): WhyReport | undefined {
  const live = plan(snapshot, now, new Set([name]));
  const member = live.fleet.members.get(name);
  const heldSlot = live.fleet.heldSlots.find(({ slot }) => slot.holder === name);
  if (!member && !heldSlot) return undefined;
  const status = member?.status ?? {};
  const required = conditionOf(status, "RebootRequired");
  const turn = turnOf(name, live.fleet);
  const reasons = member && isWaiting(member) ? reasonsOf(member, live, scope, now) : reasonsAtRest(member);
  const failures = failureNotices(scope.failures ?? [], member ? [member] : []);
  return {
    node: name,
    time: iso(now),
    state: turn ? "InTurn" : stateAtRest(member),
    policy: (member ?? heldSlot)?.pool?.policy.name,
    host: status.host,
    need: status.need && { ...status.need, message: required?.message },
    notices: [
      ...(scope.hasLeader ? [] : [noLeaderNotice(scope.namespace)]),
      ...(member ? noticesOf(member, live.state, scope) : []),
      ...failures.filter(({ message }) => !reasons.some((reason) => reason.message === message)),
      ...flawNotices(live.state),
    ],
    reasons,
    turn,
    history: status.history ?? [],
  };
}

/** Its faults are read afresh, because the coordinator may be unable to store them. */
function reasonsAtRest(member: Member | undefined): Reason[] {
  const stored = member?.status.waitReasons ?? [];
  const unstored = member?.faults.filter((fault) => !stored.some((reason) => isSameReason(reason, fault))) ?? [];
  return [...unstored, ...stored];
}

function stateAtRest(member: Member | undefined): WhyReport["state"] {
  if (member?.status.need) return "Waiting";
  return member?.faults.length === 0 && conditionOf(member.status, "RebootRequired")?.status === "False"
    ? "UpToDate"
    : "Unknown";
}

function turnOf(name: string, { members, heldSlots }: Fleet): WhyReport["turn"] {
  const heldSlot = heldSlots.find(({ slot }) => slot.holder === name);
  const own = members.get(name)?.status.turn;
  const turn = own ?? (heldSlot?.slot.state === "Accepted" ? heldSlot.slot.turn : undefined);
  const { timeline = [], hooks = [], abort, rolledBack } = turn ?? {};
  if (heldSlot) return { ...summaryOf(heldSlot), timeline, hooks, abort, rolledBack };
  if (!own) return undefined;
  // Its slot was released, and its agent is finishing the turn or has yet to hear of it.
  const [startedAt = "", phaseSince = ""] = [timeline[0]?.at, timeline.at(-1)?.at];
  const { phase, waitingFor, detail } = own;
  return { node: name, slot: "", phase, startedAt, phaseSince, waitingFor, detail, timeline, hooks, abort, rolledBack };
}

function noticesOf(member: Member, { halts }: State, { namespace, hasAgentPod }: WhyScope): Notice[] {
  const { node, status, pool } = member;
  const notices: Notice[] = [];
  const unblockedBy = agentAdvice(namespace);
  const required = conditionOf(status, "RebootRequired");
  if (!status.host && member.faults.length === 0)
    notices.push({ message: "The node has no agent: none has reported from it.", unblockedBy });
  else if (hasAgentPod === false && status.turn?.phase !== "Rebooting")
    notices.push({ message: "The node has no agent pod that is Ready, so this may be out of date.", unblockedBy });
  if (required?.status === "Unknown") {
    const { message = "", lastTransitionTime: since } = required;
    notices.push({ message, since, unblockedBy: "Make the source readable, or change the agent's --reboot-source." });
  }
  if (isGivenUp(member))
    notices.push({
      message: "Its slot was released. The turn ends when its agent is back.",
      unblockedBy: deadNodeAdvice(node.name),
    });
  if (!isWaiting(member)) notices.push(...halts.filter((halt) => halt.node === node.name).map(haltBlocker));
  if (!status.need && !pool) notices.push(NO_POLICY);
  if (!status.need && node.hold !== undefined)
    notices.push(holdBlocker(node.name, node.hold, node.attributions?.get(HOLD)?.by));
  return notices;
}

function reasonsOf(member: Member, live: Plan, { hasWorkloads }: WhyScope, now: number): Reason[] {
  const { node, status } = member;
  const stored = status.waitReasons ?? [];
  const fresh = (live.waiting.get(node.name) ?? []).filter(({ cause }) => cause !== "GatesPending");
  const kept = stored.filter(
    (reason) =>
      !isQueueing(reason) &&
      (KNOWN_TO_COORDINATOR.includes(reason.cause) || (!hasWorkloads && CAUSES[reason.cause].needsWorkloads)),
  );
  const known = [...kept, ...fresh.filter((blocker) => !kept.some((reason) => isSameReason(reason, blocker)))];
  const storedAs = (blocker: Blocker): Reason | undefined =>
    stored.find((reason) => isSameReason(reason, blocker) || (isQueueing(reason) && isQueueing(blocker)));
  return (known.length > 0 || hasWorkloads ? known : stored.filter(isQueueing))
    .sort((a, b) => Number(isQueueing(a)) - Number(isQueueing(b)))
    .map((blocker) => ({
      ...blocker,
      unblockedBy: blocker.unblockedBy.replace("rota request NODE", `rota request ${node.name}`),
      since: storedAs(blocker)?.since,
      detail: isAboutOthers(blocker) ? othersOf(member, blocker, live.fleet, now) : undefined,
    }));
}

function isAboutOthers(blocker: Blocker): boolean {
  return blocker.code === "Canary" || (isQueueing(blocker) && ["NoBudget", "OtherTopology"].includes(blocker.code));
}

/** Who holds the slots, who is down, and how many have waited longer. */
function othersOf({ pool, status, node }: Member, { code, cause }: Blocker, fleet: Fleet, now: number): string {
  const isRelevant = (other: Member | undefined, otherPool: Member["pool"]): boolean =>
    cause === "ControlPlaneInTurn"
      ? other?.node.controlPlane === true
      : !["BudgetInUse", "OtherZoneInTurn"].includes(cause) || otherPool === pool;
  const turns = fleet.heldSlots
    .filter((heldSlot) => isRelevant(heldSlot.member, heldSlot.pool))
    .map(summaryOf)
    .map((turn) => `${turn.node} (${turn.phase} for ${span(turn.phaseSince, now)})`);
  const others = [...fleet.members.values()].filter((other) => other.node !== node && isRelevant(other, other.pool));
  const down = others
    .filter((other) => isCounted(other) && !other.slot && (!other.node.ready || other.node.cordoned))
    .map((other) => `${other.node.name} (${other.node.ready ? "cordoned" : "NotReady"})`);
  const ahead = others.filter(
    (other) => isWaiting(other) && (other.status.need?.since ?? "") < (status.need?.since ?? ""),
  );
  const sentences = [
    turns.length > 0 && `In a turn: ${listOf(turns, 5)}.`,
    code !== "Canary" && down.length > 0 && `Unavailable: ${listOf(down, 5)}.`,
    code !== "Canary" && ahead.length > 0 && `${counted(ahead.length, "node has", "nodes have")} waited longer.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
