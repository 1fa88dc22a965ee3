import { expect, test } from "vitest";
import { reasonsToStore, SETTLE_TIME, settleTimeOf } from "../../coordinator/status/node-status.ts";
import { numbered, World } from "./snapshots.ts";

const GATES = [{ name: "ceph", resource: { apiVersion: "x/v1", kind: "Ceph", jsonPath: "{.ok}", equals: "yes" } }];
const SHUT = {
  code: "Gate",
  cause: "GateShut",
  subject: "gate/ceph",
  message: "Gate ceph is shut.",
  unblockedBy: "Wait.",
} as const;

function answerGates(world, blockers) {
  world.gates.set("default", {
    policyRevision: world.policies.get("default").revision,
    checkedAt: world.now,
    blockers,
  });
}

test("that the gates are being checked does not stay stored once they have passed (G7)", () => {
  const world = new World(["a", "b"], { gates: GATES });
  world.request();
  const checking = reasonsToStore(world.why("b"), [], world.now);
  expect(checking).toMatchObject([{ code: "Gate" }]);

  answerGates(world, []);
  world.grant();
  const queueing = reasonsToStore(world.why("b"), checking, world.now);
  expect(queueing).toMatchObject([{ code: "NoBudget" }]);

  world.advance("1m");
  world.finish();
  expect(reasonsToStore(world.why("b"), queueing, world.now)).toBeUndefined();
});

test("a gate that shuts during each turn is written at once only to the front of the queue", () => {
  const world = new World(numbered(100), { gates: GATES });
  world.request();
  answerGates(world, []);
  world.grant();
  const stored = reasonsToStore(world.why("n01"), [], world.now);

  answerGates(world, [SHUT]);
  const times = [...world.plan().waiting.values()].map((blockers, place) =>
    settleTimeOf(reasonsToStore(blockers, stored, world.now), stored, place),
  );

  expect(times.filter((time) => time === SETTLE_TIME)).toHaveLength(10);
  expect(Math.max(...times)).toBe(15 * 60_000);
});

test("nodes that reboot without a drain still take turns at a PDB that has room for one", () => {
  const world = new World(["a", "b"], { maxUnavailable: 2, drain: { mode: "Skip" } });
  world.addPdb("db", { pods: 2, maxUnavailable: 1 });
  for (const node of ["a", "b"]) world.addPod(`db-${node}`, node, { labels: { app: "db" } });
  world.request();

  expect(world.grant()).toEqual(["a"]);
  world.enter("a", "Rebooting");
  expect(world.why("b")).toMatchObject([{ code: "NoBudget", subject: "pdb/default/db" }]);
});

test("after names a staging node that no rollout will bring to the version (G7)", () => {
  const world = new World({ stage: { labels: { pool: "staging" } }, prod: {} }, { after: { policy: "staging" } });
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "staging" } } }, "staging");
  world.stage("2.0", "prod");

  expect(world.why("prod")).toMatchObject([{ code: "After", unblockedBy: "See: rota why stage" }]);
});
