import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { renderPlan } from "../../cli/plan/render.ts";
import { MAX_FILE_SIZE, parsePolicies, readPolicyFiles } from "../../cli/read/policy-file.ts";
import { prospectsOf } from "../../coordinator/planner/forecast/bound.ts";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { type Suppositions, supposing } from "../../coordinator/planner/forecast/suppose.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { tempFolder } from "../rig/janitor.ts";
import { numbered, World, ZONE } from "./snapshots.ts";

function ahead(world: World, suppositions: Partial<Suppositions> = {}) {
  const all = { policies: [], needing: new Set<string>(), ...suppositions };
  return forecast(supposing(world.snapshot(), all, world.now), world.now);
}

function starts(world: World, suppositions?: Partial<Suppositions>) {
  return ahead(world, suppositions).waves.map(({ start, nodes }) => `${start.slice(5, 16)} ${nodes}`);
}

test("the plan's waves are the ones that the coordinator then grants", () => {
  const nodes = Object.fromEntries(numbered(9).map((name, i) => [name, { labels: { [ZONE]: `z${i % 2}` } }]));
  const world = new World(nodes, { maxUnavailable: 3, topologyKey: ZONE });
  world.stage("2.0");
  const planned = ahead(world).waves.map((wave) => wave.nodes);
  expect(planned.flat()).toHaveLength(9);
  expect(planned).toEqual(world.rollOut());
});

test("it keeps to windows, freezes and minInterval", () => {
  const world = new World(numbered(3), {
    minInterval: "5m",
    windows: [{ days: ["Sat"], start: "02:00", duration: "20m" }],
    freezes: [{ firstDay: "2026-06-13", lastDay: "2026-06-14" }],
  });
  world.request();
  expect(starts(world)).toEqual(["06-06T02:00 n00", "06-06T02:15 n01", "06-20T02:00 n02"]);
});

test("a supposed version goes through the canary, and through the policy that goes first", () => {
  const world = new World({ a: { labels: { pool: "staging" } }, b: {}, c: {} }, null);
  world.setPolicy({ maxUnavailable: 2, after: { policy: "staging", delay: "24h" } });
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "staging" } } }, "staging");
  expect(starts(world)).toEqual([]);
  const needing = new Set(world.nodes.keys());
  expect(starts(world, { needing, osVersion: "2.0" })).toEqual(["06-01T12:00 a", "06-02T12:10 b,c"]);
});

test("a running turn ends first, and a stalled one stops the rest", () => {
  const world = new World(["a", "b"]);
  world.request();
  world.grant();
  world.advance("4m");
  expect(starts(world)).toEqual(["06-01T12:00 a", "06-01T12:10 b"]);
  world.setTurn("a", { ...world.turn("a"), stalled: true, detail: "Stuck." });
  expect(ahead(world)).toMatchObject({
    waves: [],
    never: [{ node: "a" }, { node: "b", reasons: [{ code: "Stalled" }] }],
  });
});

test("it draws who goes when, and who never does and why", () => {
  const world = new World(["a", "b", "c"]);
  world.addPod("backup", "b", { annotations: { "rota.dev/hold": "nightly" } });
  world.addPod("db-0", "c", { labels: { app: "db" } });
  world.addPdb("db", { pods: 1, maxUnavailable: 0 });
  world.request();
  const text = renderPlan({ ...ahead(world), assumptions: [] }, { width: 80, height: 24, colour: false, wide: false });
  expect(text).toEqual(
    expect.arrayContaining([
      "1     Mon 2026-06-01 12:00  default  █···········  a",
      "2     Mon 2026-06-08 12:10  default  ···········█  b",
      "Never  c  DrainBlocked",
    ]),
  );
});

test("the manual's example is what it prints", () => {
  const world = new World(numbered(12), { windows: [{ days: ["Sat"], start: "02:00", duration: "1h" }] });
  world.stage("4230.2.1");
  const [snapshot, options] = [world.snapshot(), { turnLength: 20 * MINUTE }];
  const played = forecast(snapshot, world.now, options);
  const report = { ...played, ...prospectsOf(played, snapshot, world.now, options), assumptions: [] };
  const manual = readFileSync(join(REPO_ROOT, "docs/policies.md"), "utf8");
  const shown = /^\$ rota plan .*?\n(.*?)\n```/ms.exec(manual)?.[1].split("\n");
  const printed = renderPlan(report, { width: 100, height: 50, colour: false, wide: false });
  expect(printed).toEqual(expect.arrayContaining(shown.filter((line) => line !== "…")));
});

const CLEAN = "apiVersion: rota.dev/v1\nkind: RebootPolicy\nmetadata:\n  name: web\nspec:\n  maxUptime: 3d\n";
const OBJECT = {
  apiVersion: "rota.dev/v1",
  kind: "RebootPolicy",
  metadata: { name: "web" },
  spec: { maxUptime: "3d" },
};
const folder = tempFolder("policies");

function read(content: string | Buffer) {
  const path = join(folder, "policy.yaml");
  writeFileSync(path, content);
  return readPolicyFiles([path]);
}

test("a file's maxUptime makes older boots need a reboot", () => {
  const world = new World({ old: {}, fresh: { age: 3_600_000 } }, null);
  expect(starts(world, { policies: parsePolicies(CLEAN) })).toEqual(["06-01T12:00 old"]);
});

test.for([
  ["CRLF and a BOM", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["comments and other documents", `---\n# none\n---\napiVersion: v1\nkind: Namespace\n---\n${CLEAN} # ours\n---\n`],
  ["a field with no value", `${CLEAN}  windows:\n`],
  ["JSON", JSON.stringify(OBJECT, null, "\t")],
  ["kubectl's output", JSON.stringify({ kind: "List", items: [{ ...OBJECT, status: { selected: 3 } }], metadata: {} })],
])("a policy file with %s reads like a clean one", async ([, content = ""]) => {
  const policies = await read(content);
  expect(policies).toMatchObject([{ name: "web", spec: { maxUptime: "3d" } }]);
  expect(policies).toEqual(parsePolicies(CLEAN));
});

test.for([
  [CLEAN.replace("maxUptime", "maxUptme"), /policy web: spec\.maxUptme is not a field/],
  [CLEAN.replace("spec", "specs"), /specs is not a field/],
  [CLEAN.replace("RebootPolicy", "Rebootpolicy"), /Write kind: RebootPolicy/],
  [CLEAN.replace("3d", "3"), /spec\.maxUptime: must be a duration/],
  [CLEAN.replace("  name", "\tname"), /line 4/],
  [`${CLEAN}---\n${CLEAN}`, /Two policies are named web/],
  ["", /holds no policy/],
  [Buffer.from(CLEAN, "utf16le"), /Save it as UTF-8/],
  [CLEAN.padEnd(MAX_FILE_SIZE + 1), /limit of 1 MiB/],
] as const)("bad policy file %# is refused in one line", async ([content, message]) => {
  const error = await read(content).catch((failure) => failure);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("\n");
});
