import fc from "fast-check";
import { expect, test } from "vitest";
import { policyStatusOf } from "../../coordinator/planner/explain/policy-status.ts";
import { policyOf } from "../../coordinator/planner/policy/policies.ts";
import * as names from "../../shared/api/names.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { slotOf } from "../../shared/api/slot.ts";
import { EMPTY_STATE, stateOf } from "../../shared/api/state.ts";
import { encodeState, MOST_CONFIG_MAP_BYTES, requireRoomForOverrides } from "../../shared/api/stored-state.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { parseJson } from "../../shared/json.ts";
import { marksPatch } from "../../shared/marks/node.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { relaxationOf } from "../../shared/marks/relaxed-pdb.ts";
import { overridesAt } from "../../shared/rules/lifts.ts";
import { haltBlocker, pauseBlockers } from "../../shared/rules/stops.ts";
import { iso } from "../../shared/time/clock.ts";
import { START, World } from "./snapshots.ts";

const SEEDED = { seed: 7, numRuns: 300 };
const since = iso(START);
const metadata = { name: "reboot-default-0", uid: "u", resourceVersion: "1", creationTimestamp: since };
const STATE = {
  formatVersion: 1,
  pauses: [{ policy: "default", reason: "audit", since }],
  halts: [{ os: "flatcar", version: "3.0", node: "a", since }],
  overrides: [{ nodes: ["a"], ignore: ["holds"], until: iso(START + 1000) }],
  soaked: ["flatcar/1.0"],
  rollbacks: { a: since },
};

const stateFrom = (value) => stateFromText(JSON.stringify(value));
const stateFromText = (text) => stateOf({ metadata, data: { "state.json": text } });
const annotated = (key, text) => ({ metadata: { ...metadata, annotations: { [key]: text } }, spec: {} });

function slotFrom(grant, turn) {
  const annotations = { [names.SLOT_GRANT]: grant, [names.SLOT_TURN]: turn };
  return slotOf({ metadata: { ...metadata, annotations }, spec: { holderIdentity: "a" } });
}

/** The node a is rebooting, and b waits under another policy. */
function midTurn() {
  const world = new World({ a: {}, b: { labels: { pool: "b" } } });
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "b" } } }, "other");
  world.stage("2.0", "a");
  world.grant();
  world.enter("a", "Rebooting");
  world.request("b");
  const { grant, turn } = JSON.parse(JSON.stringify(world.slots.get(metadata.name)));
  return { world, grant, turn };
}

function pathsIn(value, path = []) {
  const parts = typeof value === "object" && value ? Object.entries(value) : [];
  return [path, ...parts.flatMap(([key, part]) => pathsIn(part, [...path, key]))];
}

function replaced(value, [key, ...rest], part) {
  if (key === undefined) return part;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  return Object.assign(copy, { [key]: replaced(value[key], rest, part) });
}

/** The JSON of `value` with one part replaced or removed. */
function edited(value) {
  const part = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(undefined, "", null, 4711, [], {}));
  return fc
    .tuple(fc.constantFrom(...pathsIn(value).slice(1)), part)
    .map(([path, each]) => JSON.stringify(replaced(value, path, each)));
}

function damaged(value) {
  const text = JSON.stringify(value);
  const cut = fc.nat(text.length).map((length) => text.slice(0, length));
  return fc.oneof({ arbitrary: edited(value), weight: 6 }, cut, fc.json());
}

test("whatever is on a held slot, it stays held and other policies go on (G1, G10)", () => {
  const { world, grant, turn } = midTurn();
  const intact = (value) => fc.constant(JSON.stringify(value));
  const pairs = fc.oneof(fc.tuple(damaged(grant), intact(turn)), fc.tuple(intact(grant), damaged(turn)));
  fc.assert(
    fc.property(pairs, (texts) => {
      const slot = slotFrom(...texts);
      world.slots.set(slot.name, slot);
      expect(slot.state).toBe("Accepted");
      expect(slot.grant ?? slot.unreadable).toBeTruthy();
      expect(world.plan().grants.map(({ node }) => node)).toEqual(["b"]);
    }),
    SEEDED,
  );
});

test("whatever is in one NodeReboot's status, other policies go on (G10)", () => {
  const { world } = midTurn();
  const stored = JSON.parse(JSON.stringify(world.reboots.get("a")));
  fc.assert(
    fc.property(edited(stored.status), (text) => {
      const status = JSON.parse(text);
      const reboot = nodeRebootOf({ ...stored, status });
      world.reboots.set("a", reboot);
      expect(Object.keys(reboot.status).length < Object.keys(status).length).toBe(reboot.unreadable !== undefined);
      expect(world.plan().grants.map(({ node }) => node)).toEqual(["b"]);
    }),
    SEEDED,
  );
});

test("whatever is in a policy's status, the policy is valid and its next status is sound", () => {
  const pool = midTurn().world.plan().fleet.pools.get("default");
  const sound = JSON.parse(JSON.stringify(policyStatusOf(pool, START)));
  expect(policyOf({ metadata, status: sound }).status).toEqual(sound);
  fc.assert(
    fc.property(edited(sound), (text) => {
      const policy = policyOf({ metadata, status: JSON.parse(text) });
      const next = policyStatusOf({ ...pool, policy }, START);
      expect(next).toMatchObject({ inTurn: 1, conditions: [{ type: "Valid", status: "True" }] });
      expect(Date.parse(next.rollingSince)).not.toBeNaN();
    }),
    SEEDED,
  );
});

test("a policy from an older or a newer release is read with today's defaults, in a grant and in a turn", () => {
  const { grant, turn } = midTurn();
  const policySpec = { future: 1, drain: { timeout: "1m", future: {} } };
  const today = PolicySpec.parse({ drain: { timeout: "1m" } });
  const slot = slotFrom(JSON.stringify({ ...grant, policySpec }), JSON.stringify({ ...turn, policySpec, future: 2 }));
  const { status } = nodeRebootOf({ metadata, status: { turn: { ...turn, policySpec } } });

  expect([slot.grant.policySpec, slot.turn.policySpec, status.turn.policySpec]).toEqual([today, today, today]);
  expect(slot.turn).toMatchObject({ future: 2 });
});

test("a damaged rota-state is a usable state or a named problem, and reads the same once rewritten", () => {
  fc.assert(
    fc.property(damaged(STATE), (text) => {
      const state = stateFromText(text);
      for (const { message } of [...pauseBlockers(state, "default"), ...state.halts.map(haltBlocker)])
        expect(message).toMatch(/paused|halted|cannot be read: \w/);
      overridesAt(state, START);
      if (state.problem) return;
      const rewritten = encodeState(state, MOST_CONFIG_MAP_BYTES).text;
      const again = stateFromText(rewritten);
      expect([again.problem, again.flaws, ...again.pauses.map(({ flaw }) => flaw)].filter(Boolean)).toEqual([]);
      expect(JSON.parse(encodeState(again, MOST_CONFIG_MAP_BYTES).text)).toEqual(JSON.parse(rewritten));
    }),
    SEEDED,
  );
});

test.for([
  [[{ reason: 4711, since }], /paused: 4711.*pauses\[0\]\.reason/],
  [[{ policy: "", since }], /^Rota is paused.*pauses\[0\]\.policy/],
  [[{ policy: ["web"], since }], /^Rota is paused.*pauses\[0\]\.policy/],
  [[{ policy: "default" }], /^Policy default is paused.*pauses\[0\]\.since/],
  [["audit"], /^Rota is paused.*audit.*pauses\[0\]/],
  [{ reason: "audit", since }, /^Rota is paused: audit.*pauses: /],
])("the pause %j is obeyed, and its bad field named", ([pauses, message]) => {
  expect(pauseBlockers(stateFrom({ pauses }), "default")).toMatchObject([
    { cause: "Paused", message: expect.stringMatching(message) },
  ]);
});

test("a bad override lifts nothing and stops nothing, but a halt of unclear scope stops all", () => {
  const state = stateFrom({ overrides: [{ nodes: "a", ignore: ["holds"], until: "2999-01-01" }] });
  expect([overridesAt(state, START).size, pauseBlockers(state, "default")]).toEqual([0, []]);
  expect(state.flaws).toEqual([expect.stringContaining("overrides[0].nodes")]);
  expect(stateFrom({ halts: [{ version: 4230.1, since }] }).problem).toContain("halts[0].version");
});

test("what a newer release stored in rota-state survives a rewrite, as does a byte-order mark's file", () => {
  const more = (entries) => entries.map((entry) => ({ ...entry, future: [1] }));
  const { pauses, halts, overrides } = STATE;
  const stored = { ...STATE, future: {}, pauses: more(pauses), halts: more(halts), overrides: more(overrides) };
  const state = stateFromText(`\ufeff${JSON.stringify(stored)}\r\n`);
  expect(JSON.parse(encodeState(state, MOST_CONFIG_MAP_BYTES).text)).toEqual(stored);
});

test("overrides are refused before they fill rota-state, and those that end soonest give way to a pause", () => {
  const overrides = [3, 1, 2].map((days) => ({ nodes: ["n".repeat(349_440)], ignore: [], until: `2030-01-0${days}` }));
  const full = { ...EMPTY_STATE, overrides };
  expect(() => requireRoomForOverrides(EMPTY_STATE, full)).toThrow(/overrides .* 768 KiB/);
  expect(encodeState(full, MOST_CONFIG_MAP_BYTES).dropped).toHaveLength(0);

  const paused = { ...full, pauses: STATE.pauses };
  requireRoomForOverrides(full, paused);
  const { text, dropped } = encodeState(paused, MOST_CONFIG_MAP_BYTES);
  expect(dropped.map(({ until }) => until)).toEqual(["2030-01-01"]);
  expect(stateFromText(text).pauses).toEqual(STATE.pauses);
});

test("a damaged record of marks, of a question or of a relaxation never stops the clean-up (G5)", () => {
  const marks = { visit: "v", hooks: ["a.io/b"], cordon: true, labels: { a: "b" }, annotations: { c: "d" } };
  const asked = { phase: "BeforeReboot", visit: "v", keys: ["a.io/b"] };
  const relaxed = { original: { selector: { matchLabels: { a: "b" } } }, applied: {}, managedFields: [{}] };
  fc.assert(
    fc.property(damaged(marks), damaged(asked), damaged(relaxed), (onNode, onPod, onPdb) => {
      expect(marksPatch(annotated(names.MARKS, onNode)).metadata).toMatchObject({
        annotations: { [names.MARKS]: null },
      });
      expect(askPatch(annotated(names.ASKED, onPod)).metadata).toMatchObject({ annotations: { [names.ASKED]: null } });
      const labels = relaxationOf(annotated(names.RELAXED, onPdb))?.original.selector?.matchLabels ?? {};
      expect(Object.values(labels).filter((value) => typeof value !== "string")).toEqual([]);
    }),
    SEEDED,
  );
  const node = { ...annotated(names.MARKS, JSON.stringify({ ...marks, hooks: 1 })), spec: { unschedulable: true } };
  expect(marksPatch(node).spec).toEqual({ unschedulable: null });
});

test("JSON that is too long, too deep or too many values is refused unbuilt, and any other is parsed", () => {
  const limits = { characters: 2 ** 21, values: 1000 };
  expect(parseJson("[".repeat(2_000_000), limits).problem).toMatch(/nested/);
  expect(parseJson(`[${"[],".repeat(600_000)}0]`, limits).problem).toMatch(/more than 1000 values/);
  expect(parseJson(" ".repeat(2 ** 22), limits).problem).toMatch(/larger than 2048 KiB/);
  const brackets = `\\"${"[,".repeat(5000)}`;
  expect(parseJson(JSON.stringify([brackets, brackets]), limits).value).toEqual([brackets, brackets]);
  fc.assert(
    fc.property(
      fc.json({ maxDepth: 3 }),
      (text) => void expect(parseJson(text, limits).value).toEqual(JSON.parse(text)),
    ),
    SEEDED,
  );
});
