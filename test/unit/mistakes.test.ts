import { expect, test } from "vitest";
import { mistakesIn } from "../../cli/doctor/annotations.ts";
import { fleetChecks } from "../../cli/doctor/checks.ts";
import { policyStatusOf } from "../../coordinator/planner/explain/policy-status.ts";
import { policyWarningsOf } from "../../coordinator/planner/explain/policy-warnings.ts";
import { policyOf } from "../../coordinator/planner/policy/policies.ts";
import { malformedNotices } from "../../coordinator/status/notices.ts";
import { AGENT_LABELS } from "../../shared/api/names.ts";
import { Namespaces, Nodes, Pdbs, Pods, type Resource, resource } from "../../shared/kube/resources.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { node } from "./drain-fixtures.ts";
import { World } from "./snapshots.ts";

const db = { labels: { pool: "db" } };
const matchLabels = db.labels;
const Jobs = resource("batch/v1", "Job", "jobs");

function statusOf(world: World, name: string) {
  const { fleet } = world.plan();
  const pool = fleet.pools.get(name);
  return pool && policyStatusOf(pool, world.now, policyWarningsOf(pool, fleet));
}

function doctorOn(world: World, name: string) {
  return fleetChecks(world.snapshot(), "default", world.now).filter((check) => check.name === name);
}

test.for<[object, RegExp]>([
  [{ nodeSelector: { pool: "db" } }, /spec\.nodeSelector\.pool .*matchLabels: \{pool: VALUE\}/],
  [{ nodeSelector: { matchLabel: matchLabels } }, /spec\.nodeSelector\.matchLabel .*matchLabels/],
  [{ nodeSelector: { matchLabels: { pool: null } } }, /spec\.nodeSelector\.matchLabels\.pool/],
  [{ nodeSelector: { matchExpressions: [{ key: "pool", operator: "In", value: "db" }] } }, /\[0\]\.value /],
  [{ nodeselector: { matchLabels } }, /spec\.nodeselector .*Did you mean nodeSelector/],
  [{ selector: { matchLabels } }, /spec\.selector .*Did you mean nodeSelector/],
  [{ nodeSelektor: { matchLabels } }, /spec\.nodeSelektor /],
  [{ nodeSelector: {}, matchLabels }, /spec\.matchLabels /],
  [{ drain: { nodeSelector: { matchLabels } } }, /spec\.drain\.nodeSelector /],
])("%j selects no node, and says what to write", ([spec, problem]) => {
  const world = new World({ a: {}, db });
  world.setPolicy({ priority: 1, ...spec }, "db");
  world.request("a");
  expect(world.plan().grants).toMatchObject([{ node: "a", policy: "default" }]);
  expect(statusOf(world, "db")).toMatchObject({ selected: 0, conditions: [{ status: "False" }] });
  expect(statusOf(world, "db")?.conditions[0]?.message).toMatch(problem);
  expect(doctorOn(world, "Policies")).toMatchObject([{ result: "fail", message: expect.stringMatching(/no node/) }]);
});

test.for([
  { window: [{ start: "2:00", duration: "1h" }] },
  { windows: [{ day: ["Sun"], start: "0:00", duration: "24h" }] },
  { drain: { skipPodSelector: { app: "cache" } } },
  { pdbReaper: { mode: "Delete", namespaceSelector: { team: "shop" } } },
  { nodeSelector: { matchLabels }, colour: "blue" },
])("%j keeps its nodes from a laxer policy, and reboots none", (spec) => {
  const world = new World({ db });
  world.setPolicy({ priority: 1, ...spec }, "strict");
  world.request();
  expect(world.codes("db")).toEqual(["InvalidPolicy"]);
});

test.for<[object, RegExp | undefined]>([
  [{ nodeSelector: { matchLabels } }, /metadata\.nodeSelector .*under spec.*selects no node/],
  [{ selector: { matchLabels } }, /metadata\.selector /],
  [{ spec: { nodeSelector: { matchLabels } } }, /metadata\.spec .*Indent/],
  [{ labels: { nodeSelector: "x" }, annotations: {}, selfLink: "" }, undefined],
])("a policy that kubectl applied with %j in its metadata", ([written, expected]) => {
  const applied = JSON.stringify({ metadata: { name: "db", ...written } });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": applied };
  const { problem, spec } = policyOf({ metadata: { name: "db", annotations }, spec: { nodeSelector: {} } });
  expect(problem).toEqual(expected && expect.stringMatching(expected));
  expect(matches(spec.nodeSelector, {})).toBe(!expected);
});

test("a policy that loses nodes by its name says so, until the priorities differ", () => {
  const world = new World({ a: {}, db });
  world.setPolicy({ nodeSelector: { matchLabels } }, "general");
  const message = expect.stringMatching(/general selects db, but default has the same priority/);
  expect(statusOf(world, "default")).toMatchObject({ selected: 2, conditions: [{ status: "True" }] });
  expect(statusOf(world, "general")?.conditions).toMatchObject([{ status: "True" }, { type: "Outranked", message }]);
  expect(doctorOn(world, "Policies")[0]).toMatchObject({ result: "warn", message });

  world.setPolicy({ nodeSelector: { matchLabels }, priority: 1 }, "general");
  expect(doctorOn(world, "Policies")).toMatchObject([{ result: "ok" }]);
});

test("a policy that goes after a missing one names it, and still serves reboots that have no version", () => {
  const world = new World(["a"], { after: { policy: "stagign" } });
  world.setPolicy({ nodeSelector: { matchLabels } }, "staging");
  expect(statusOf(world, "default")?.conditions).toMatchObject([
    { status: "False", reason: "MissingPolicy", message: expect.stringMatching(/stagign, which does not.*staging/) },
  ]);
  world.request();
  expect(world.grant()).toEqual(["a"]);
});

test("doctor knows the agent of a pool, whose DaemonSet has another name", () => {
  const world = new World(["a"]);
  expect(doctorOn(world, "Agents")).toMatchObject([{ result: "warn" }]);
  world.addPod("rota-agent-debian", "a", { labels: AGENT_LABELS });
  expect(doctorOn(world, "Agents")).toMatchObject([{ result: "ok" }]);
});

test('a hold of "false" still holds, and its pod gets an Event that says so', () => {
  const world = new World(["a"]);
  world.addPod("backup", "a", { annotations: { "rota.dev/hold": "false" } });
  world.addPod("report", "a", { annotations: { "rota.dev/hold": "no restarts today" } });
  world.request();
  expect(world.codes("a")).toEqual(["Held", "Held"]);
  expect(malformedNotices(world.round())).toMatchObject([{ object: { name: "backup" }, type: "Warning" }]);
});

const annotated = (key: string, value = "x") => ({ annotations: { [key]: value } });

test.for<[Resource, object, object | undefined, RegExp | undefined]>([
  [Nodes, annotated("rota.dev/hold", "False"), undefined, /holds the node all the same/],
  [Pods, annotated("rota.dev/windows"), undefined, /Write rota\.dev\/window\./],
  [Pods, annotated("rota.io/hold"), undefined, /Write rota\.dev\/hold\./],
  [Pods, annotated("rota.dev/minSoak"), undefined, /Write rota\.dev\/min-soak\./],
  [Pods, annotated("rota.dev/protect"), undefined, /does not know/],
  [Pods, { labels: { "rota.dev/hold": "true" } }, undefined, /as a label.*Make it an annotation/],
  [Nodes, annotated("rota.dev/ignore"), undefined, /Make it a label of a Node/],
  [Namespaces, annotated("rota.dev/hold"), undefined, /does nothing there/],
  [Pdbs, annotated("rota.dev/reap", "yes"), undefined, /Write "true"/],
  [Jobs, annotated("rota.dev/hold"), { template: {} }, /^Job a .*pod template/],
  [Jobs, {}, { template: { metadata: annotated("rota.dev/holds") } }, /^The pod template of Job a/],
  [Jobs, annotated("rota.dev/hold"), { template: { metadata: annotated("rota.dev/hold") } }, undefined],
  [Nodes, { ...annotated("rota.dev/marks"), labels: { "rota.dev/pool": "debian" } }, undefined, undefined],
  [Namespaces, annotated("rota.dev/window"), undefined, undefined],
  [Nodes, annotated("rota.dev/maintenance"), undefined, undefined],
  [Nodes, annotated("rota.dev/maintenance-by"), undefined, undefined],
  [Nodes, annotated("rota.dev/hold-by"), undefined, undefined],
  [Nodes, annotated("rota.dev/reboot-requested-by"), undefined, undefined],
  [Nodes, annotated("rota.dev/maintenence"), undefined, /one of: .*maintenance/],
  [Nodes, { labels: { "rota.dev/maintenance": "disk" } }, undefined, /Make it an annotation of a Node/],
])("doctor's word on a key (%#)", ([kind, metadata, spec, expected]) => {
  const said = mistakesIn(kind, { metadata: node(metadata).metadata, spec }).map(
    ({ message, fix }) => `${message} ${fix}`,
  );
  expect(said).toEqual(expected ? [expect.stringMatching(expected)] : []);
});
