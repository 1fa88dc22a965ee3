import type { NodeReboot, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Slot } from "../../shared/api/slot.ts";
import { type Halt, type State, versionKey } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Snapshot } from "./snapshot.ts";
import { type Verdict, verdictOfPast, verdictOfRunning, verdictOfSlot, type Witness } from "./verdicts.ts";

const SOAKED_VERSIONS_KEPT = 200;
const MOST_SKEW = 300_000;

/**
 * The state with what turns have shown since it was stored: failures become halts, and soaks end canaries.
 * It is the same object if there is nothing new. The planner obeys this, so a halt needs no write to take effect.
 */
export function withTurnResults(
  stored: State,
  slots: readonly Slot[],
  reboots: Iterable<NodeReboot>,
  now: number,
  nodes?: Snapshot["nodes"],
): State {
  let state = stored;
  if (state.problem) return state;
  const witnesses = new Map<string | undefined, Witness>(slots.map(({ grant }) => [grant?.node, {}]));
  for (const { metadata, status } of reboots) {
    const { name } = metadata;
    const last = status?.history?.[0];
    if (last) state = withVerdict(state, verdictOfPast(name, last), status, now);
    if (!status?.turn && !witnesses.has(name)) continue;
    const witness = { status, isDown: isDown(name, nodes) };
    witnesses.set(name, witness);
    state = withVerdict(state, verdictOfRunning(name, witness, slots), status, now);
  }
  for (const slot of slots) {
    const witness = witnesses.get(slot.grant?.node) ?? {};
    state = withVerdict(state, verdictOfSlot(slot, witness), witness.status, now);
  }
  const overrides = state.overrides.filter(({ until }) => Date.parse(until) > now);
  return overrides.length === state.overrides.length ? state : { ...state, overrides };
}

export function currentState({ state, slots, reboots, nodes }: Snapshot, now: number): State {
  return withTurnResults(state, slots, reboots.values(), now, nodes);
}

/** The slots that are the only record of a halt or a soak, for as long as the state cannot be stored. */
export function slotsWithUnstoredResults({ state: stored, slots, reboots, nodes }: Snapshot, now: number): string[] {
  let state = stored;
  return slots.flatMap((slot) => {
    const [before, node = ""] = [state, slot.grant?.node];
    const witness = { status: reboots.get(node)?.status, isDown: isDown(node, nodes) };
    state = withVerdict(before, verdictOfSlot(slot, witness), witness.status, now);
    return state === before ? [] : slot.name;
  });
}

function isDown(name: string, nodes: Snapshot["nodes"] | undefined): boolean {
  return nodes !== undefined && !nodes.get(name)?.ready;
}

export function isProven({ soaked }: State, os: string | undefined, version: string | undefined): boolean {
  return version !== undefined && soaked.includes(versionKey(os, version));
}

function withVerdict(
  state: State,
  verdict: Verdict | undefined,
  status: NodeRebootStatus | undefined,
  now: number,
): State {
  if (!verdict) return state;
  const { kind, turn, version } = verdict;
  if (kind !== "Failed" && isProven(state, turn.os, version)) return state;
  if (kind !== "Proven") return withHalt(state, verdict, status, now);
  const soaked = [...state.soaked, versionKey(turn.os, version ?? "")];
  return { ...state, soaked: soaked.slice(-SOAKED_VERSIONS_KEPT) };
}

/** Each turn halts once, so that a lifted halt stays lifted. */
function withHalt(
  state: State,
  { node, turn, version, reason }: Verdict,
  status: NodeRebootStatus | undefined,
  now: number,
): State {
  const began = beginningOf(turn);
  if (Object.hasOwn(state.rollbacks, node) && !isLater(began, state.rollbacks[node] ?? "", status, now)) return state;
  const scope = version ? { os: turn.os, version } : { policy: turn.policy };
  const halt: Halt = { ...scope, node, since: iso(now), ...(reason && { reason }) };
  const isKnown = state.halts.some(
    ({ os, version, policy }) => os === halt.os && version === halt.version && policy === halt.policy,
  );
  return {
    ...state,
    halts: isKnown ? state.halts : [...state.halts, halt],
    rollbacks: { ...state.rollbacks, [node]: began },
  };
}

function beginningOf({ timeline }: Pick<Verdict["turn"], "timeline">): string {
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
