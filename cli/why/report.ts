import {
  deadNodeAdvice,
  type Fleet,
  type FleetNode,
  type HeldSlot,
  isCounted,
  isWaiting,
  NO_POLICY,
  type Plan,
  plan,
  type RampStep,
  type Sighting,
  type Snapshot,
  sightingOf,
} from "../../coordinator/planner/index.ts";
import { CAUSES, type Cause } from "../../shared/api/causes.ts";
import type { Failure } from "../../shared/api/failures.ts";
import { HOLD } from "../../shared/api/names.ts";
import type { HostRecord, Need, PastTurn, Turn } from "../../shared/api/node-reboot.ts";
import { type Blocker, isQueueing, isSameReason } from "../../shared/api/reasons.ts";
import type { State } from "../../shared/api/state-record.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { haltBlocker, holdBlocker } from "../../shared/rules/stops.ts";
import { listOf } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { counted } from "../output.ts";
import { failureNotices, flawNotices } from "../read/faults.ts";
import { type Advisory, agentAdvice, noLeaderNotice } from "../read/notices.ts";
import { isGivenUp, summaryOf, type TurnSummary } from "../read/turns.ts";
import { span } from "../screen.ts";

export interface ShownReason extends Blocker {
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
  /** What the Node and its pods show while its agent is silent. `host` may then be of an earlier boot. */
  sighting?: Sighting;
  need?: Need & { message?: string };
  notices: Advisory[];
  reasons: ShownReason[];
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

/** Only the coordinator asks the gates, hears the API server refuse its writes, and knows its own version. */
const KNOWN_TO_COORDINATOR: readonly Cause[] = ["GateShut", "GrantRefused", "StateRefused", "AgentOutdated"];

/** Undefined if there is neither such a Node nor a slot in its name. */
export function whyReport(name: string, snapshot: Snapshot, scope: WhyScope, now: number): WhyReport | undefined {
  const live = plan(snapshot, now, new Set([name]));
  const fleetNode = live.fleet.fleetNodes.get(name);
  const heldSlot = live.fleet.heldSlots.find(({ slot }) => slot.holder === name);
  if (!fleetNode && !heldSlot) return undefined;
  const status = fleetNode?.status ?? {};
  const required = conditionOf(status, "RebootRequired");
  const turn = turnOf(name, live.fleet);
  const reasons = fleetNode && isWaiting(fleetNode) ? reasonsOf(fleetNode, live, scope, now) : reasonsAtRest(fleetNode);
  const failures = failureNotices(scope.failures ?? [], fleetNode ? [fleetNode] : []);
  return {
    node: name,
    time: iso(now),
    state: turn ? "InTurn" : stateAtRest(fleetNode),
    policy: (fleetNode ?? heldSlot)?.pool?.policy.name,
    host: status.host,
    sighting: heldSlot?.fleetNode && sightingOf(heldSlot.slot, heldSlot.fleetNode.node, snapshot.cluster, now),
    need: status.need && { ...status.need, message: required?.message },
    notices: [
      ...(scope.hasLeader ? [] : [noLeaderNotice(scope.namespace)]),
      ...(fleetNode ? noticesOf(fleetNode, live.state, scope) : []),
      ...failures.filter(({ message }) => !reasons.some((reason) => reason.message === message)),
      ...flawNotices(live.state),
    ],
    reasons,
    turn,
    history: status.history ?? [],
  };
}

/** Its faults are read afresh, because the coordinator may be unable to store them. */
function reasonsAtRest(fleetNode: FleetNode | undefined): ShownReason[] {
  const stored = fleetNode?.status.waitReasons ?? [];
  const unstored = fleetNode?.faults.filter((fault) => !stored.some((reason) => isSameReason(reason, fault))) ?? [];
  return [...unstored, ...stored];
}

function stateAtRest(fleetNode: FleetNode | undefined): WhyReport["state"] {
  if (fleetNode?.status.need) return "Waiting";
  return fleetNode?.faults.length === 0 && conditionOf(fleetNode.status, "RebootRequired")?.status === "False"
    ? "UpToDate"
    : "Unknown";
}

function turnOf(name: string, { fleetNodes, heldSlots }: Fleet): WhyReport["turn"] {
  const heldSlot = heldSlots.find(({ slot }) => slot.holder === name);
  const own = fleetNodes.get(name)?.status.turn;
  const turn = own ?? (heldSlot?.slot.state === "Accepted" ? heldSlot.slot.turn : undefined);
  const { timeline = [], hooks = [], abort, rolledBack } = turn ?? {};
  if (heldSlot) return { ...summaryOf(heldSlot), timeline, hooks, abort, rolledBack };
  if (!own) return undefined;
  // Its slot was released, and its agent is finishing the turn or has yet to hear of it.
  const [startedAt = "", phaseSince = ""] = [timeline[0]?.at, timeline.at(-1)?.at];
  const { phase, waitingFor, detail } = own;
  return { node: name, slot: "", phase, startedAt, phaseSince, waitingFor, detail, timeline, hooks, abort, rolledBack };
}

function noticesOf(fleetNode: FleetNode, { halts }: State, { namespace, hasAgentPod }: WhyScope): Advisory[] {
  const { node, status, pool } = fleetNode;
  const notices: Advisory[] = [];
  const unblockedBy = agentAdvice(namespace);
  const required = conditionOf(status, "RebootRequired");
  if (!status.host && fleetNode.faults.length === 0)
    notices.push({ message: "The node has no agent: none has reported from it.", unblockedBy });
  else if (hasAgentPod === false && status.turn?.phase !== "Rebooting")
    notices.push({ message: "The node has no agent pod that is Ready, so this may be out of date.", unblockedBy });
  if (required?.status === "Unknown") {
    const { message = "", lastTransitionTime: since } = required;
    notices.push({ message, since, unblockedBy: "Make the source readable, or change the agent's --reboot-source." });
  }
  if (isGivenUp(fleetNode))
    notices.push({
      message: "Its slot was released. The turn ends when its agent is back.",
      unblockedBy: deadNodeAdvice(node.name, node.controlPlane),
    });
  if (!isWaiting(fleetNode)) notices.push(...halts.filter((halt) => halt.node === node.name).map(haltBlocker));
  if (!status.need && !pool) notices.push(NO_POLICY);
  if (!status.need && node.hold !== undefined)
    notices.push(holdBlocker(node.name, node.hold, node.attributions?.get(HOLD)?.by));
  return notices;
}

function reasonsOf(fleetNode: FleetNode, live: Plan, { hasWorkloads }: WhyScope, now: number): ShownReason[] {
  const { node, status } = fleetNode;
  const stored = status.waitReasons ?? [];
  const fresh = (live.waiting.get(node.name) ?? []).filter(({ cause }) => cause !== "GatesPending");
  const kept = stored.filter(
    (reason) =>
      !isQueueing(reason) &&
      (KNOWN_TO_COORDINATOR.includes(reason.cause) || (!hasWorkloads && CAUSES[reason.cause].needsWorkloads)),
  );
  const known = [...kept, ...fresh.filter((blocker) => !kept.some((reason) => isSameReason(reason, blocker)))];
  const storedAs = (blocker: Blocker): ShownReason | undefined =>
    stored.find((reason) => isSameReason(reason, blocker) || (isQueueing(reason) && isQueueing(blocker)));
  return (known.length > 0 || hasWorkloads ? known : stored.filter(isQueueing))
    .sort((a, b) => Number(isQueueing(a)) - Number(isQueueing(b)))
    .map((blocker) => ({
      ...blocker,
      unblockedBy: blocker.unblockedBy.replace("rota request NODE", `rota request ${node.name}`),
      since: storedAs(blocker)?.since,
      detail: detailOf(fleetNode, blocker, live, now),
    }));
}

function detailOf(fleetNode: FleetNode, blocker: Blocker, { fleet, ramp }: Plan, now: number): string | undefined {
  const step = blocker.code === "Canary" ? ramp.stepOf(fleetNode) : undefined;
  if (step) return rampDetail(step, fleet, now);
  const isAboutOthers = isQueueing(blocker) && ["NoBudget", "OtherTopology"].includes(blocker.code);
  return isAboutOthers ? othersOf(fleetNode, blocker, fleet, now) : undefined;
}

function rampDetail({ nodeKind, cameThrough, inTurn }: RampStep, fleet: Fleet, now: number): string {
  const turns = fleet.heldSlots.filter(({ slot }) => inTurn.includes(slot.holder));
  const where = nodeKind ? ` of the kind ${nodeKind}` : "";
  const count = counted(cameThrough, `node${where} has`, `nodes${where} have`);
  return `${count} come through, so ${cameThrough + 1} may go at once. ${inTurnSentence(turns, now)}`;
}

function inTurnSentence(heldSlots: readonly HeldSlot[], now: number): string {
  const turns = heldSlots
    .map(summaryOf)
    .map((turn) => `${turn.node} (${turn.phase} for ${span(turn.phaseSince, now)})`);
  return turns.length > 0 ? `In a turn: ${listOf(turns, 5)}.` : "";
}

/** Who holds the slots, who is down, and how many have waited longer. */
function othersOf({ pool, status, node }: FleetNode, { cause }: Blocker, fleet: Fleet, now: number): string {
  const isRelevant = (other: FleetNode | undefined, otherPool: FleetNode["pool"]): boolean =>
    cause === "ControlPlaneInTurn"
      ? other?.node.controlPlane === true
      : !["BudgetInUse", "OtherZoneInTurn"].includes(cause) || otherPool === pool;
  const turns = fleet.heldSlots.filter((heldSlot) => isRelevant(heldSlot.fleetNode, heldSlot.pool));
  const others = [...fleet.fleetNodes.values()].filter((other) => other.node !== node && isRelevant(other, other.pool));
  const down = others
    .filter((other) => isCounted(other) && !other.slot && (!other.node.ready || other.node.cordoned))
    .map((other) => `${other.node.name} (${other.node.ready ? "cordoned" : "NotReady"})`);
  const ahead = others.filter(
    (other) => isWaiting(other) && (other.status.need?.since ?? "") < (status.need?.since ?? ""),
  );
  const sentences = [
    inTurnSentence(turns, now),
    down.length > 0 && `Unavailable: ${listOf(down, 5)}.`,
    ahead.length > 0 && `${counted(ahead.length, "node has", "nodes have")} waited longer.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
