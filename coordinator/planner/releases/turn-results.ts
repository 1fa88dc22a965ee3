import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { Slot, Verdict } from "../../../shared/api/slot.ts";
import { type Halt, type State, versionKey } from "../../../shared/api/state.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { findingOfPast, findingOfRunning, findingOfSlot, type ReleaseFinding } from "./findings.ts";
import { type Experience, experienceOf, isAgainst, NO_BLAME, type Testimony, verdictOn } from "./verdict.ts";

const SOAKED_VERSIONS_KEPT = 200;
const STRIKES_KEPT = 20;
const MOST_SKEW = 300_000;

/**
 * The state with what turns have shown since it was stored: proofs, strikes and halts.
 * It is the same object if there is nothing new. The planner obeys this, so a halt needs no write to take effect.
 */
export function withTurnResults(stored: State, testimony: Testimony, now: number): State {
  if (stored.problem) return stored;
  const { slots, reboots, nodes } = testimony;
  let state = stored;
  const ends: ReleaseFinding[] = [];
  const learn = (finding: ReleaseFinding | undefined): void => {
    if (finding?.result === "CameThrough") state = withProof(state, finding);
    else if (finding && finding.result !== "Running") ends.push(finding);
  };
  for (const { metadata, status } of reboots.values()) {
    const { name } = metadata;
    const last = status?.history?.[0];
    if (last) learn(findingOfPast(name, last, nodes.get(name)));
    if (status?.turn) learn(findingOfRunning(name, status.turn, nodes.get(name), slots));
  }
  for (const slot of slots) learn(findingOfSlot(slot, testimony, now));
  const experience = experienceOf(testimony, state, now);
  for (const finding of ends)
    if (!isJudged(state, finding, testimony, now)) state = withEnd(state, finding, experience, now);
  const overrides = state.overrides.filter(({ until }) => Date.parse(until) > now);
  return overrides.length === state.overrides.length ? state : { ...state, overrides };
}

export function currentState(snapshot: Snapshot, now: number): State {
  return withTurnResults(snapshot.state, snapshot, now);
}

/** The slots that are the only record of a result, for as long as the state cannot be stored. */
export function slotsWithUnstoredResults(snapshot: Snapshot, now: number): string[] {
  let { state } = snapshot;
  const experience = experienceOf(snapshot, state, now);
  return snapshot.slots.flatMap((slot) => {
    const [before, finding] = [state, findingOfSlot(slot, snapshot, now)];
    if (finding?.result === "CameThrough") state = withProof(state, finding);
    else if (finding && finding.result !== "Running" && !isJudged(state, finding, snapshot, now))
      state = withEnd(state, finding, experience, now);
    return state === before ? [] : slot.name;
  });
}

type HaltScope = Pick<Halt, "os" | "version" | "policy">;

/** A verdict, and the version or else the policy that it is about. */
export interface Ruling {
  verdict: Verdict;
  scope: HaltScope;
}

/** What taking this slot from its turn would do. Undefined if no update is at stake. */
export function verdictOnRelease(slot: Slot, snapshot: Snapshot, now: number): Ruling | undefined {
  const finding = findingOfSlot({ ...slot, state: "Free", outcome: "Released", releasedAt: now }, snapshot, now);
  if (finding?.result !== "Ended") return undefined;
  const [state, scope] = [currentState(snapshot, now), scopeOf(finding)];
  if (isJudged(state, finding, snapshot, now)) return { verdict: NO_BLAME, scope };
  return { verdict: verdictOn(finding, experienceOf(snapshot, state, now), state), scope };
}

function withEnd(state: State, finding: ReleaseFinding, experience: Experience, now: number): State {
  const { node, turn, update, result, announced } = finding;
  const { halts, reason, strike }: Verdict =
    result === "RolledBack" ? { halts: true } : (announced ?? verdictOn(finding, experience, state));
  if (!halts && !strike) return state;
  const judged = { ...state, rollbacks: { ...state.rollbacks, [node]: beginningOf(turn) } };
  if (strike) {
    const entry = { ...strike, os: update.os, version: update.version, at: iso(now) };
    return { ...judged, strikes: [...(state.strikes ?? []), entry].slice(-STRIKES_KEPT) };
  }
  const halt: Halt = { ...scopeOf(finding), node, since: iso(now), ...(reason && { reason }) };
  const isKnown = state.halts.some(
    ({ os, version, policy }) => os === halt.os && version === halt.version && policy === halt.policy,
  );
  // Whoever lifts the halt has weighed these.
  const strikes = state.strikes?.filter((each) => !isAgainst(each, update));
  return { ...judged, halts: isKnown ? state.halts : [...state.halts, halt], ...(strikes && { strikes }) };
}

function withProof(state: State, { update: { os, version }, turn, nodeKind }: ReleaseFinding): State {
  if (version === undefined || turn.toVersion === undefined) return state;
  const key = versionKey(os, version);
  if (state.soaked.includes(key)) return state;
  const soaked = [...state.soaked, key].slice(-SOAKED_VERSIONS_KEPT);
  const kinds = Object.entries(state.firstKinds ?? {}).filter(([each]) => soaked.includes(each));
  return { ...state, soaked, firstKinds: { ...Object.fromEntries(kinds), [key]: nodeKind ?? "" } };
}

function scopeOf({ update: { os, version }, turn: { policy } }: ReleaseFinding): HaltScope {
  return version === undefined ? { os, policy } : { os, version };
}

/** Each turn counts once, so that a lifted halt stays lifted. */
function isJudged({ rollbacks }: State, { node, turn }: ReleaseFinding, { reboots }: Testimony, now: number): boolean {
  if (!Object.hasOwn(rollbacks, node)) return false;
  return !isLater(beginningOf(turn), rollbacks[node] ?? "", reboots.get(node)?.status, now);
}

function beginningOf({ timeline }: Pick<ReleaseFinding["turn"], "timeline">): string {
  return String(timeline[0]?.at);
}

/**
 * Of two turns of one node, whose clock may have stepped back between them. Its record knows the order of the recent
 * ones. A turn that has left the record and begins far in the future is an old one.
 */
function isLater(began: string, other: string, status: NodeRebootStatus | undefined, now: number): boolean {
  const recent = [status?.turn ?? [], status?.history ?? []].flat().map(beginningOf);
  if (recent.includes(began) && recent.includes(other)) return recent.indexOf(began) < recent.indexOf(other);
  const isMisdated = (time: string): boolean => !recent.includes(time) && Date.parse(time) > now + MOST_SKEW;
  return isMisdated(began) === isMisdated(other) ? began > other : isMisdated(other);
}
