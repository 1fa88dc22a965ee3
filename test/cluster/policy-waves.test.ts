import { expect, test } from "vitest";
import * as names from "../../shared/api/names.ts";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import { numbered, ZONE } from "../unit/snapshots.ts";

const GO = "example.com/go";
const selecting = (pool: string) => ({ priority: 1, nodeSelector: { matchLabels: { pool } } });

test("of six nodes in three zones at 50%, two go together, and never from two zones (G1)", async (t) => {
  const nodes = ["a1", "a2", "b1", "b2", "c1", "c2"].map((name) => [name, { labels: { [ZONE]: name[0] } }]);
  const cluster = await simulate(t, { nodes: Object.fromEntries(nodes), policy: null });
  const holders = cluster.record(() => cluster.slotHolders());

  await cluster.stageUpdate();
  await cluster.setPolicy({ maxUnavailable: "50%", topologyKey: ZONE });
  await cluster.untilRolledOut();

  expect(Math.max(...holders.map((together) => together.length))).toBe(2);
  expect(holders.filter((together) => new Set(together.map((name) => name[0])).size > 1)).toEqual([]);
});

test.for([
  [3, 1],
  [20, "25%"],
] as const)("an unbootable release reaches one node of %i at maxUnavailable %s", async ([size, maxUnavailable], t) => {
  const cluster = await simulate(t, { nodes: numbered(size), policy: { maxUnavailable, reboot: { timeout: "2s" } } });
  for (const host of cluster.hosts) host.staysDown = true;

  await cluster.stageUpdate();
  await expect
    .poll(async () => (await cluster.api.get(RebootPolicies, { name: "default" }))?.status)
    .toMatchObject({ selected: size, upToDate: 0, waiting: size - 1, inTurn: 1, stalled: 1 });
  for (const { name } of cluster.hosts)
    if (!cluster.slotHolders().includes(name)) await cluster.untilWaiting(name, "Stalled");

  await expect.poll(() => cluster.rebootOrder()).toHaveLength(1);
  expect(cluster.slotHolders()).toEqual(cluster.rebootOrder());
});

test("a rollback halts its version, also for a new leader, until rota resume", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: null });
  cluster.host("a").rollsBack = true;
  await cluster.stageUpdate("a");
  await cluster.stageUpdate("b");
  await cluster.setPolicy({ maxUnavailable: 2 });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "RolledBack", toVersion: OLD_VERSION });
  await cluster.untilWaiting("b", "Halted");

  await cluster.coordinator.stop();
  await cluster.startCoordinator();
  await cluster.stageUpdate("a");
  await cluster.untilWaiting("a", "Halted");
  expect(cluster.rebootOrder()).toEqual(["a"]);

  cluster.host("a").rollsBack = false;
  expect(await cluster.rota("resume", "--os-version", NEW_VERSION, "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilRebooted("a", 2);
  await cluster.untilRolledOut();
  expect(cluster.hosts.map(({ version }) => version)).toEqual([NEW_VERSION, NEW_VERSION]);
});

test("a version reaches production only after it has run in staging for the delay", async (t) => {
  const policy = { after: { policy: "staging", delay: "4s" } };
  const cluster = await simulate(t, { nodes: { prod: {}, stage: { labels: { pool: "staging" } } }, policy });
  await cluster.setPolicy(selecting("staging"), "staging");

  await cluster.stageUpdate("prod");
  await cluster.untilWaiting("prod", "After");
  await cluster.stageUpdate("stage");
  await cluster.untilRolledOut();

  const began = cluster.status("prod").history?.[0]?.timeline[0]?.at ?? "";
  expect(Date.parse(began) - Date.parse(cluster.status("stage").host?.bootedAt ?? "")).toBeGreaterThanOrEqual(4000);
});

test("a node relabelled in mid-turn counts against its new policy, and its old one may be deleted (G1)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { labels: { pool: "old" } }, b: {} } });
  await cluster.setPolicy({ ...selecting("old"), hooks: { beforeReboot: [{ annotation: GO }] } }, "old");
  await cluster.until("a is under its policy", () => cluster.status("a").assignment?.policy === "old");
  await cluster.requestReboot("a");
  await cluster.untilAsked("a", "BeforeReboot");

  await cluster.kubectl("label", "node", "a", "pool-");
  await cluster.until("a is under the other", () => cluster.status("a").assignment?.policy === "default");
  await cluster.requestReboot("b");
  await cluster.untilWaiting("b", "NoBudget");
  await cluster.api.delete(RebootPolicies, { name: "old" });
  await cluster.annotate("a", { [GO]: "true" });
  await cluster.untilRolledOut();

  expect(cluster.hosts.map(({ reboots }) => reboots)).toMatchObject([
    [{ slotHolders: ["a"] }],
    [{ slotHolders: ["b"] }],
  ]);
  await expect.poll(() => [...cluster.mirror.leases.items.keys()].join()).not.toContain("reboot-old");
});

test("taints precede the first cordon, neighbours are told of each turn, and only others' marks remain (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: null });
  const marksOn = (name: string) => cluster.leftoverMarks().flatMap((mark) => mark.split(`node/${name}: `)[1] ?? []);
  const whileCordoned = (name: string) => cluster.record(() => (cluster.isCordoned(name) ? marksOn(name) : []));
  const [a, b] = [whileCordoned("a"), whileCordoned("b")];
  const states = cluster.record(() => ({ draining: cluster.isCordoned("a"), next: marksOn("b") }));
  await cluster.annotate("b", { [names.AUTOSCALER_KEEP]: "true" });
  await cluster.stageUpdate("a");
  await cluster.stageUpdate("b");

  await cluster.setPolicy({ drain: { excludeFromLoadBalancers: true, loadBalancerDelay: "1s" } });
  await cluster.untilRolledOut();

  expect(states.find(({ draining }) => draining)?.next).toEqual([names.AUTOSCALER_KEEP, names.PENDING_TAINT]);
  const told = expect.arrayContaining([names.AUTOSCALER_KEEP, names.KARPENTER_KEEP, names.EXCLUDE_FROM_LOAD_BALANCERS]);
  for (const marks of [...a, ...b].filter(({ length }) => length > 0)) expect(marks).toEqual(told);
  const timeline = cluster.status("a").history?.[0]?.timeline ?? [];
  const timeOf = (phase: string) => Date.parse(timeline.find((step) => step.phase === phase)?.at ?? "");
  expect(timeOf("Rebooting") - timeOf("Draining")).toBeGreaterThanOrEqual(1000);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([`node/b: ${names.AUTOSCALER_KEEP}`]);
});

test("a request withdrawn while the coordinator is down loses Rota's taint and no other (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { maxUnavailable: 0 } });
  const taints = () => cluster.node("a")?.spec?.taints?.map(({ key }) => key);
  await cluster.kubectl("taint", "node", "a", "dedicated:PreferNoSchedule");
  await cluster.requestReboot("a");
  await expect.poll(taints).toEqual(["dedicated", names.PENDING_TAINT]);

  await cluster.coordinator.stop();
  await cluster.annotate("a", { [names.REBOOT_REQUESTED]: null });
  await cluster.untilPhase("a", "Idle");
  await cluster.startCoordinator();

  await expect.poll(taints).toEqual(["dedicated"]);
});
