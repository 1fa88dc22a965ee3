import { CAUSES } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { startedAt, updateOf } from "../../../shared/api/turn.ts";
import { ensure } from "../../../shared/maps.ts";
import { stamp } from "../../../shared/rules/schedule.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { afterBlocker, noPeerBlocker, peersOf } from "../explain/version-checks.ts";
import type { Fleet, FleetNode } from "../fleet/fleet.ts";
import { RECENT_TURNS } from "../fleet/snapshot.ts";
import type { Policy } from "../policy/policies.ts";
import { countUpTo } from "./passages.ts";

/** A need for an update, on a node of the policy that goes first. */
interface PeerNeed {
  peer: FleetNode;
  since: number;
  /** NEVER while the node has not come through it. */
  throughAt: number;
}

/** What the nodes of one policy and OS have needed. */
interface Lead {
  hasPeers: boolean;
  /** When each need arose, earliest first. */
  sinces: number[];
  /** At each of those places, the one so far that comes through last. */
  slowest: PeerNeed[];
  /** Their records no longer show what came through before this. */
  forgottenUntil: number;
}

const UPDATE = "An update of unknown version";
const NO_BLOCKERS: readonly Blocker[] = [];

/**
 * `after`, where no version tells whether the other policy has had an update. That policy gets `delay` to come to need
 * it, and what it needs by then has to run there for `delay`.
 */
export class HeadStart {
  readonly #fleet: Fleet;
  readonly #now: number;
  readonly #leads = new Map<string, Lead>();

  constructor(fleet: Fleet, now: number) {
    this.#fleet = fleet;
    this.#now = now;
  }

  blockers({ status: { host, need } }: FleetNode, { name, spec }: Policy): readonly Blocker[] {
    const update = spec.after && !need?.targetVersion && !need?.maintenance ? updateOf(need) : undefined;
    if (!update || !spec.after) return NO_BLOCKERS;
    const { policy: first, delay } = spec.after;
    const lead = ensure(this.#leads, `${first} ${host?.os}`, () => leadOf(peersOf(this.#fleet, first, host?.os)));
    if (!lead.hasPeers) return [noPeerBlocker(name, first, host?.os, UPDATE)];

    const span = parseDuration(delay);
    const cutOff = Date.parse(update.since) + span;
    const last = lead.slowest[countUpTo(lead.sinces, cutOff) - 1];
    const end = Math.max(cutOff, Math.min(lead.forgottenUntil, cutOff) + span, (last?.throughAt ?? 0) + span);
    if (end <= this.#now) return NO_BLOCKERS;

    const rule = `${UPDATE} must first run for ${delay} under policy ${first}.`;
    const isEarly = this.#now < cutOff;
    // Until the cut-off their needs come and go, and a name that changed with each would be written each time.
    if (last?.throughAt === NEVER && (!isEarly || isStuck(last.peer))) {
      const { node, status } = last.peer;
      const hasGivenUp = status.host && !status.need && !status.turn;
      const fix = hasGivenUp ? `Mend it, and prove that with: rota request ${node.name}` : `See: rota why ${node.name}`;
      return [afterBlocker(first, `${rule} ${node.name} has not come through its own.`, fix)];
    }
    if (isEarly)
      return [afterBlocker(first, rule, `Wait until ${stamp(cutOff)} at least.`, iso(end === NEVER ? cutOff : end))];
    const lagging =
      last && last.throughAt + span === end ? ` ${last.peer.node.name} was the last to come through.` : "";
    return [afterBlocker(first, rule + lagging, `Wait until ${stamp(end)}.`, iso(end))];
  }
}

function leadOf(peers: readonly FleetNode[]): Lead {
  const needs = peers
    .flatMap(needsOf)
    .sort((a, b) => a.since - b.since || (a.peer.node.name < b.peer.node.name ? -1 : 1));
  const slowest: PeerNeed[] = [];
  for (const need of needs) {
    const before = slowest.at(-1);
    // Of two that lag, the later is further back in the queue, so its name stands for longer.
    const isSlower = !before || need.throughAt > before.throughAt;
    const isAsSlow = need.throughAt === before?.throughAt && (isStuck(need.peer) || !isStuck(before.peer));
    slowest.push(isSlower || isAsSlow ? need : before);
  }
  const forgottenUntil = peers.reduce((time, peer) => Math.max(time, forgottenUntilOf(peer)), 0);
  return { hasPeers: peers.length > 0, sinces: needs.map(({ since }) => since), slowest, forgottenUntil };
}

function needsOf(peer: FleetNode): PeerNeed[] {
  const { host, need, turn, history = [], servedNeeds = [] } = peer.status;
  if (!host) return [{ peer, since: 0, throughAt: NEVER }];
  const open = [updateOf(need), turn?.update].flatMap((update) => update ?? []);
  const needs = open.map(({ since }) => ({ peer, since: Date.parse(since), throughAt: NEVER }));
  // Also one that a reboot by hand has served.
  for (const { update, neededSince, rebootedAt } of servedNeeds)
    if (update) needs.push({ peer, since: Date.parse(neededSince), throughAt: Date.parse(rebootedAt) });
  // Newest first. A turn that ended badly is made good by the next healthy one.
  let throughAt = NEVER;
  for (const { outcome, soaked, endedAt, update } of history) {
    if (outcome === "Completed" && soaked) throughAt = Date.parse(endedAt);
    if (update && outcome !== "Aborted") needs.push({ peer, since: Date.parse(update.since), throughAt });
  }
  return needs;
}

function forgottenUntilOf({ node, reboot, status: { host, history = [] } }: FleetNode): number {
  const bootedAt = Date.parse(host?.bootedAt ?? "");
  if (!(bootedAt > node.createdAt)) return 0;
  const oldest = history.length >= RECENT_TURNS ? history.at(-1) : undefined;
  return Math.min(bootedAt, oldest ? startedAt(oldest) : Date.parse(reboot?.metadata.creationTimestamp ?? "")) || 0;
}

/** Nothing but a person will bring it through. */
function isStuck({ status: { need, turn, waitReasons = [] } }: FleetNode): boolean {
  if (turn) return turn.stalled === true;
  return !need || waitReasons.some(({ cause }) => CAUSES[cause].passes === "Never");
}
