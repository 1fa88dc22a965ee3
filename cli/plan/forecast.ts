import { fleetOf, type Plan, type Pool, plan, type Snapshot } from "../../coordinator/planner/index.ts";
import { because, CAUSES } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { isQueueing } from "../../shared/api/reasons.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { groupBy } from "../../shared/maps.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE, parseDuration, SECOND } from "../../shared/time/duration.ts";
import { isOpen } from "../../shared/time/windows.ts";
import { FROM_FILE } from "../read/policy-file.ts";
import { recentTurnLength } from "../read/turns.ts";
import { World } from "./world.ts";

/** Nodes of one policy that start together. Wave 0 is the turns that are running already. */
export interface Wave {
  wave: number;
  policy: string;
  nodes: string[];
  start: string;
  end: string;
  window?: { start: string; end: string };
  /** What last kept them waiting, beyond the queue. */
  waitedFor: Blocker[];
}

export interface Forecast {
  time: string;
  waves: Wave[];
  /** Nodes that will not reboot unless someone acts. */
  never: { node: string; reasons: Blocker[] }[];
  /** Nodes whose turn lies beyond what was played. */
  later: string[];
  /** By policy, in milliseconds. */
  turnLengths: { policy: string; length: number; measured: boolean }[];
}

/** For hooks, the drain and the reboot, until turns have shown better. The soak comes on top. */
export const GUESSED_TURN: number = 5 * MINUTE;
const HORIZON = 400 * DAY;
/** Each pass looks at every node. This many looks take a few seconds. */
const MOST_WORK = 1_000_000;

/** Runs the real planner forward on a virtual clock, from one turn's end or deadline to the next. */
export function forecast(start: Snapshot, began: number, mostWork: number = MOST_WORK): Forecast {
  const world = new World(start);
  const { pools, heldSlots } = fleetOf(start, began);
  const turnLengths = [...pools.values()].map(turnLengthOf);
  const lengthOf = (name: string): number => turnLengths.find(({ policy }) => policy === name)?.length ?? GUESSED_TURN;
  const waves: Wave[] = [];
  const never: Forecast["never"] = [];

  let current = plan(world.snapshot(began), began);
  world.learn(current, began);
  for (const heldSlot of heldSlots) {
    const { slot, member, stall } = heldSlot;
    if (stall) never.push({ node: slot.holder, reasons: [stalledTurn(slot.holder, stall.message)] });
    if (stall || !member) continue;
    if (slot.turn?.maintenance && member.status.need?.maintenance) {
      world.adopt(heldSlot, member, NEVER);
      continue;
    }
    const since = slot.turn ? startedAt(slot.turn) : began;
    const end = Math.max(since + lengthOf(slot.policy), began + SECOND);
    world.adopt(heldSlot, member, end);
    waves.push({ wave: 0, policy: slot.policy, nodes: [slot.holder], start: iso(since), end: iso(end), waitedFor: [] });
  }

  let isCutShort = false;
  for (let now = began, work = 0, wave = 0; ; work += start.nodes.size) {
    const previous = current;
    current = plan(world.snapshot(now), now);
    const hasLearnt = world.learn(current, now);
    if (current.grants.length > 0) wave++;
    for (const [policy, grants] of groupBy(current.grants, (grant) => grant.policy)) {
      const end = now + lengthOf(policy);
      const nodes = grants.map(({ node }) => node);
      for (const grant of grants) {
        const member = current.fleet.members.get(grant.node);
        // Nobody knows when a person will have finished.
        if (member) world.begin(grant, member, now, grant.maintenance ? NEVER : end);
      }
      const window = windowAt(pools.get(policy), now);
      waves.push({
        wave,
        policy,
        nodes,
        start: iso(now),
        end: iso(end),
        window,
        waitedFor: lastReasons(previous, nodes),
      });
    }
    const isStuck =
      world.nextEnd === NEVER && [...current.waiting.keys()].every((node) => lasting(current, node).length > 0);
    // A delay that has just begun has a deadline, which only the next pass sees.
    now = hasLearnt ? now : Math.min(world.nextEnd, current.wakeAt);
    isCutShort = !isStuck && (work > mostWork || (now > began + HORIZON && world.nextEnd !== NEVER));
    if (isStuck || isCutShort || now > began + HORIZON) break;
  }

  const later: string[] = [];
  for (const [node, all] of current.waiting) {
    const reasons = lasting(current, node).filter((reason) => !isCutShort || !dependsOnTurns(reason));
    if (reasons.length === 0 && isCutShort) later.push(node);
    else never.push({ node, reasons: reasons.length > 0 ? reasons : all });
  }
  const used = turnLengths.filter(({ policy }) => waves.some((wave) => wave.policy === policy));
  return { time: iso(began), waves, never, later, turnLengths: used };
}

function turnLengthOf(pool: Pool): Forecast["turnLengths"][number] {
  const { name, uid, spec } = pool.policy;
  // Earlier turns say little about a policy that has been rewritten.
  const recent = uid === FROM_FILE ? undefined : recentTurnLength(pool);
  const length = Math.max(recent ?? GUESSED_TURN + parseDuration(spec.soak.minDuration), SECOND);
  return { policy: name, length, measured: recent !== undefined };
}

function stalledTurn(node: string, message: string): Blocker {
  return { ...because("TurnStalled"), subject: `slot/${node}`, message, unblockedBy: `See: rota why ${node}` };
}

function windowAt(pool: Pool | undefined, now: number): Wave["window"] {
  const open = pool?.policy.schedule.windows.find((window) => isOpen(window, now))?.occurrenceFrom(now);
  return open && { start: iso(open.start), end: iso(open.end) };
}

function lastReasons({ waiting }: Plan, nodes: string[]): Blocker[] {
  const reasons = nodes.flatMap((node) => waiting.get(node) ?? []).filter((reason) => !isQueueing(reason));
  return [...new Map(reasons.map((reason) => [reason.code, reason])).values()];
}

function dependsOnTurns(reason: Blocker): boolean {
  return isQueueing(reason) || reason.code === "Canary" || reason.code === "After";
}

/** The node's reasons that time alone will not end. */
function lasting({ waiting, fleet }: Plan, node: string): Blocker[] {
  const hasWindowBudgets = fleet.members.get(node)?.pool?.policy.schedule.budgets.some((each) => each !== undefined);
  const reasons = (waiting.get(node) ?? []).filter(({ code, cause, until }) => {
    const endsAtMaxDelay = CAUSES[cause].passes === "MaxDelay";
    return !until && !endsAtMaxDelay && !(code === "NoBudget" && hasWindowBudgets);
  });
  return reasons.every(isQueueing) ? reasons : reasons.filter((reason) => !isQueueing(reason));
}
