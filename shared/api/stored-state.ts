import * as z from "zod";
import { UserError } from "../errors.ts";
import { bytesOf, checkJson, parseJson, type Reading } from "../json.ts";
import { STATE_CONFIG_MAP } from "./names.ts";
import { Casualty, Time } from "./record-fields.ts";
import type { Halt, Override, Pause, State } from "./state-record.ts";

/** The text of `state.json`. People edit it, so a bad field errs towards stopping and costs no other entry. */

export const MOST_CONFIG_MAP_BYTES = 1024 * 1024;
const MOST_OVERRIDE_BYTES = 768 * 1024;
/** Above this it is written without indentation. */
const MOST_INDENTED_BYTES = 64 * 1024;
const MOST_FLAWS = 5;
const UNKNOWN_TIME = new Date(0).toISOString();

const Name = z.string().min(1);
const Entry = z.looseObject({});
const Entries = z.array(z.unknown());
const Document = z.looseObject({
  formatVersion: z.literal(1, "not 1, so it is from a newer Rota").default(1),
  halts: Entries.default([]),
});
/** With its scope in doubt, a halt could be about any node. */
const HaltScope = z
  .looseObject({ os: z.string().optional(), version: Name.optional(), policy: Name.optional() })
  .refine(({ version, policy }) => version ?? policy, "names neither a version nor a policy");
const Shown = z.string().optional().catch(undefined);
const StoredOverride = z.looseObject({
  nodes: z.array(z.string()),
  ignore: z.array(z.string()),
  until: Time,
  osVersion: z.string().optional(),
  by: Shown,
  reason: Shown,
  since: Shown,
});

const StoredStrike = Casualty.extend({ os: Shown, version: z.string().optional(), at: Time }).loose();

/** Gives the value, or else notes the field and gives undefined. */
type Check = <T>(schema: z.ZodType<T>, value: unknown, field: string) => T | undefined;

function checkInto(flaws: string[]): Check {
  return (schema, written, field) => {
    const { value, problem } = checkJson(schema, written, field);
    if (problem !== undefined && flaws.length < MOST_FLAWS) flaws.push(problem);
    return value;
  };
}

/** Keys that a newer Rota has added, here or in an entry, are kept. */
export function decodeState(text: string): Reading<State> {
  const json = parseJson(text, { characters: MOST_CONFIG_MAP_BYTES, values: MOST_CONFIG_MAP_BYTES / 4 });
  const read = json.problem === undefined ? checkJson(Document, json.value) : json;
  if (read.problem !== undefined) return read;
  const {
    problem: _,
    flaws: __,
    pauses = [],
    overrides = [],
    soaked = [],
    rollbacks = {},
    firstKinds,
    strikes,
    ...document
  } = read.value;
  const flaws: string[] = [];
  const check = checkInto(flaws);
  const usable = <T>(schema: z.ZodType<T>, list: unknown, field: string): T[] =>
    (check(Entries, list, field) ?? []).flatMap((entry, index) => check(schema, entry, `${field}[${index}]`) ?? []);

  const halts: Halt[] = [];
  for (const [index, entry] of document.halts.entries()) {
    const field = `halts[${index}]`;
    const scope = checkJson(HaltScope, entry, field);
    if (scope.problem !== undefined) return scope;
    const { node = "", since } = scope.value;
    halts.push({
      ...scope.value,
      ...textsOf(scope.value, field, check),
      node: check(z.string(), node, `${field}.node`) ?? JSON.stringify(node),
      since: check(Time, since, `${field}.since`) ?? UNKNOWN_TIME,
    });
  }
  const state: State = {
    ...document,
    pauses: pausesOf(pauses ?? []),
    halts,
    overrides: usable(StoredOverride, overrides, "overrides") as Override[],
    soaked: usable(z.string(), soaked, "soaked"),
    ...(firstKinds !== undefined && { firstKinds: check(z.record(z.string(), z.string()), firstKinds, "firstKinds") }),
    ...(strikes !== undefined && { strikes: usable(StoredStrike, strikes, "strikes") }),
    rollbacks: Object.fromEntries(
      Object.entries(check(Entry, rollbacks, "rollbacks") ?? {}).filter(
        (entry): entry is [string, string] => check(z.string(), entry[1], `rollbacks.${entry[0]}`) !== undefined,
      ),
    ),
  };
  return { value: flaws.length > 0 ? { ...state, flaws } : state };
}

/** Whatever stands there is obeyed. If it is not clear which policy it means, it means all. */
function pausesOf(written: unknown): Pause[] {
  const entries = Array.isArray(written) ? written : [written];
  return entries.map((entry, index) => {
    const flaws: string[] = [];
    const check = checkInto(flaws);
    const field = Array.isArray(written) ? `pauses[${index}]` : "pauses";
    check(Entries, written, "pauses");
    const { policy, since, flaw: _, ...rest } = check(Entry, entry, field) ?? { reason: JSON.stringify(entry) };
    const scope = check(Name.optional(), policy, `${field}.policy`);
    const pause: Pause = {
      ...rest,
      ...(scope && { policy: scope }),
      ...textsOf(rest, field, check),
      since: check(Time, since, `${field}.since`) ?? UNKNOWN_TIME,
    };
    return flaws[0] ? { ...pause, flaw: flaws[0] } : pause;
  });
}

/** The fields that are only ever shown. One that is not text is shown as its JSON. */
const TEXT_FIELDS = ["reason", "by"];

function textsOf(entry: Record<string, unknown>, field: string, check: Check): Record<string, string> {
  const mistyped = TEXT_FIELDS.filter(
    (key) => entry[key] !== undefined && check(z.string(), entry[key], `${field}.${key}`) === undefined,
  );
  return Object.fromEntries(mistyped.map((key) => [key, JSON.stringify(entry[key])]));
}

/** Refuses new overrides well before they could crowd anything else out. */
export function requireRoomForOverrides(before: State, after: State): void {
  const size = bytesOf(after.overrides);
  if (size <= MOST_OVERRIDE_BYTES || size <= bytesOf(before.overrides)) return;
  throw new UserError(
    `The overrides in the ConfigMap ${STATE_CONFIG_MAP} would take more than ${MOST_OVERRIDE_BYTES / 1024} KiB. Name fewer nodes, or wait until some have run out.`,
  );
}

/** A stop must always fit, and losing an override only makes nodes wait. So those that end soonest give way. */
export function encodeState({ flaws: _, ...state }: State, room: number): { text: string; dropped: Override[] } {
  const stored = { ...state, pauses: state.pauses.map(({ flaw: _, ...pause }) => pause) };
  let excess = bytesOf(stored) - room;
  const dropped = new Set<Override>();
  for (const override of state.overrides.toSorted((a, b) => Date.parse(a.until) - Date.parse(b.until))) {
    if (excess <= 0) break;
    dropped.add(override);
    excess -= bytesOf(override);
  }
  if (excess > 0) {
    throw new UserError(
      `The ConfigMap ${STATE_CONFIG_MAP} is full: it may hold 1 MiB. Remove what does not belong there with kubectl edit.`,
    );
  }
  const kept = { ...stored, overrides: state.overrides.filter((override) => !dropped.has(override)) };
  const indented = JSON.stringify(kept, null, 1);
  const isSmall = Buffer.byteLength(indented) <= Math.min(room, MOST_INDENTED_BYTES);
  return { text: isSmall ? indented : JSON.stringify(kept), dropped: [...dropped] };
}
