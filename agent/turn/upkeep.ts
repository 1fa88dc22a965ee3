import type { Turn } from "../../shared/api/node-reboot.ts";
import { SLOT_DURATION, type Slot } from "../../shared/api/slot.ts";
import { isSameJson } from "../../shared/json.ts";
import { marksPatch } from "../../shared/marks/node.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import type { Facts } from "../facts/facts.ts";
import type { Effect } from "./decision.ts";
import { holdsUp, isUnrecorded } from "./failures.ts";
import { askablePods, askedFor } from "./hooks/pod-hooks.ts";
import { marksFor } from "./marks.ts";
import { encode } from "./record/codec.ts";
import { mayAbort, phaseEntryOf, type TurnState } from "./record/state.ts";
import { undoings } from "./surge/surge.ts";

const RENEW_INTERVAL = SLOT_DURATION / 4;
/** Neither `rota-state` nor a reset of update_engine is watched, so this is how late an interruption can be heard. */
const STOPS_INTERVAL = 2_000;

interface Upkeep {
  effects: Effect[];
  /** The phase takes no step until this is done. */
  comesFirst: boolean;
  wakeAt: number;
}

/** What makes the slot, the Node and the pods agree with the turn. */
export function upkeepOf(turn: TurnState, facts: Facts, now: number): Upkeep {
  const { slot, stops, fresh, hookRun } = facts;
  const held = slot === "Lost" ? undefined : slot;
  const effects = isUnrecorded(turn, facts) || lacksBaseline(turn) ? [] : markings(turn, facts);
  // A turn that has only its slot left to free writes it once.
  const isLeaving = turn.phase === "Ended" && (effects.length === 0 || !turn.wait);
  if (held && !isLeaving && !isCurrent(held, encode(turn), now))
    effects.push({ kind: "RenewSlot", record: encode(turn) });
  if (hookRun && (turn.phase === "Ended" || hookRun.phaseEntry !== phaseEntryOf(turn)))
    effects.push({ kind: "StopHook" });

  const readStopsIn = mayAbort(turn) ? STOPS_INTERVAL - (stops?.age ?? STOPS_INTERVAL) : NEVER;
  // What has just been read for the phase is used first, or a slow API server would never let it move.
  if (readStopsIn <= 0 && (fresh.size === 0 || !stops)) effects.push({ kind: "Read", reads: ["Stops"] });

  const isBlind = !slot || !facts.knowsPods;
  const renewAt = (held?.renewedAt ?? NEVER) + RENEW_INTERVAL;
  // A read that fails has a back-off of its own.
  const readAt = readStopsIn <= 0 && facts.failures.has("Stops") ? NEVER : now + Math.max(readStopsIn, 1);
  return {
    effects,
    comesFirst: isBlind || isUnrecorded(turn, facts) || effects.some(({ kind }) => holdsUp(kind, turn, facts)),
    wakeAt: Math.min(renewAt > now ? renewAt : NEVER, readAt),
  };
}

/** The pods are recorded before the phase label sets any hook going. */
function lacksBaseline(turn: TurnState): boolean {
  return (turn.phase === "BeforeReboot" || turn.phase === "AfterReboot") && !turn.baseline;
}

function markings(turn: TurnState, facts: Facts): Effect[] {
  const running = turn.phase === "Ended" ? undefined : turn;
  const marks = running && marksFor(running, facts.fluoCompat, facts.slot === "Lost");
  const askable = new Set(running && askablePods(running, facts));
  const questions = (facts.knowsPods ? facts.pods : []).flatMap((pod) => {
    const { uid, deletionTimestamp } = pod.metadata;
    const asked = running && askable.has(pod) ? askedFor(pod, running) : undefined;
    // A pod that refuses goes unanswered, which maxDelay bounds. Waiting for it would keep even an abort from ending.
    const isJustTried = facts.justAsked.has(uid) && facts.justAsked.get(uid) === asked?.visit;
    return !deletionTimestamp && !isJustTried && askPatch(pod, asked) ? [{ pod, asked }] : [];
  });
  return [
    ...(marksPatch(facts.node, marks) ? [{ kind: "MarkNode", marks } as const] : []),
    ...(questions.length > 0 ? [{ kind: "AskPods", questions } as const] : []),
    ...undoings(turn, facts),
  ];
}

/** A renewal in the future means that the clock has been set back. */
function isCurrent({ turn, renewedAt }: Slot, record: Turn, now: number): boolean {
  return Math.abs(now - renewedAt) < RENEW_INTERVAL && isSameJson(essenceOf(turn), essenceOf(record));
}

/** What others read from the slot. The running commentary would only wake them. */
function essenceOf(turn: Turn | undefined): Partial<Turn> | undefined {
  return (
    turn && {
      ...turn,
      soaking: undefined,
      untimed: undefined,
      waitingFor: undefined,
      detail: turn.stalled ? turn.detail : undefined,
    }
  );
}
