import { expect, test } from "vitest";
import { PLAIN_RULES } from "./model/policies.ts";
import { expectSafe } from "./safe-trace.ts";
import type { Scenario } from "./scenario.ts";
import { at, nodes } from "./script.ts";
import { simulate } from "./simulate.ts";

/** Each of these once broke a guarantee about workloads. */

test("a Deployment that is scaled back to a pod with no room has not recovered (G4)", () =>
  expectSafe(
    [
      at(
        "slot BeforeReboot",
        ["the Deployments are scaled up for a while", { duration: 8_000 }],
        ["no node has room", { duration: 16_000 }],
      ),
    ],
    { nodes: nodes("main"), apps: [{ kind: "Deployment", replicas: 1, firstNode: 0, maxUnavailable: 0 }] },
  ));

test("under timeoutPolicy: Continue a pod with no room keeps the floor until the drain times out (G8)", () =>
  expectSafe([], {
    nodes: nodes("main", "main"),
    rules: { ...PLAIN_RULES, drain: "Continue" },
    apps: [{ kind: "Deployment", replicas: 3, firstNode: 0, perNode: 3, maxUnavailable: 1 }],
    spareCpus: 2,
  }));

test("a coordinator that has not heard of a Node's return leaves its surge alone (G9)", async () => {
  const bursts = [
    at(
      "start",
      ["the Node is deleted and registers again", { delay: 3, duration: 2_000 }],
      ["a person cordons", { duration: 2_000, offset: 1 }],
    ),
    at(
      "start",
      ["a coordinator's Node watch lags", { offset: 1 }],
      ["a coordinator's watches lag", { delay: 2_500, offset: 1 }],
    ),
  ];
  const apps = [{ kind: "Deployment", replicas: 1, firstNode: 0, maxUnavailable: 0 }] as const;
  for (const trace of await expectSafe(bursts, { coordinators: "both leading", apps })) {
    expect(trace).toMatch(/agent n0 +Pod .* detached/);
    expect(trace).not.toMatch(/coordinator . +Pod /);
  }
});

test("an only pod under a PDB that says never is not evicted as the reaper opens that PDB (G8)", async () => {
  const setup: Partial<Scenario> = {
    rules: { ...PLAIN_RULES, drain: "Continue", reaper: "Relax" },
    apps: [{ kind: "Deployment", replicas: 1, firstNode: 0, pdb: "none may go" }],
  };
  for (const trace of await expectSafe([], setup)) expect(trace).toMatch(/agent n0 +Pod .* detached/);
});

test("a turn does not answer for pods that crash elsewhere once its successor has been scaled away (G4)", async () => {
  const crash = "a pod crashes on a node without the update";
  const bursts = [at("called", ["the Deployments are scaled down", { duration: 0 }], [crash, { delay: 1_500 }])];
  const apps = [{ kind: "Deployment", replicas: 2, firstNode: 0, maxUnavailable: 1 }] as const;
  for (const trace of await expectSafe(bursts, { apps }))
    expect(trace.search(/free \(Completed\)/)).toBeLessThan(trace.search(/OVER +a pod crashes/));
});

test("a soak waits for a pod that a rollout has only just made, however long it has lasted (G4)", () =>
  expectSafe([at("Soaking", ["a rollout is stuck on a bad template", { duration: 9_000 }])], {
    rules: { ...PLAIN_RULES, soak: 9 },
    apps: [{ kind: "Deployment", replicas: 1, firstNode: 0, solo: "Recreate" }],
  }));

test("an update that breaks an app of several pods reaches no node after the one that shows it", async () => {
  const apps: Scenario["apps"] = [{ kind: "StatefulSet", replicas: 2, firstNode: 0, placement: "local disks" }];
  const setup = { jitter: 1, coordinators: "one", hooks: "none", rules: PLAIN_RULES } as const;
  const fleet = nodes("main", "main", "main", "main");
  const result = await simulate({ ...setup, nodes: fleet, apps, update: "breaks one app", bursts: [] });
  expect(result).toMatchObject({ violation: undefined, wasHalted: true, spread: { booted: 1, harmed: 1, late: 0 } });
});

test("a pod on a Node that has turned NotReady since the grant does not count towards the floor (G8)", () =>
  expectSafe(
    [
      at(
        "slot Offered",
        ["the Node is NotReady", { duration: 6_000, offset: 1 }],
        ["hooks are silent", { duration: 2_000 }],
      ),
    ],
    {
      nodes: nodes("main", "main", "main"),
      hooks: "annotation",
      apps: [{ kind: "Widget", replicas: 3, firstNode: 0 }],
    },
  ));

test("a turn does not answer for a member that crashes without the update, as its peer does (G4)", async () => {
  const crash = "a pod crashes on a node without the update";
  const bursts = [at("Soaking", [crash, { delay: 1_000 }], [crash, { delay: 2_100 }])];
  const apps = [{ kind: "StatefulSet", replicas: 2, firstNode: 0 }] as const;
  for (const trace of await expectSafe(bursts, { nodes: nodes("main", "main", "main"), apps }))
    expect(trace.search(/free \(Completed\)/)).toBeLessThan(trace.search(/OVER +a pod crashes/));
});

test("a pod that began to crash after the drain and before the reboot is no evidence", () =>
  expectSafe([at("AfterDrain", "a pod crashes on a node without the update")], {
    nodes: nodes("main"),
    hooks: "annotation",
    apps: [{ kind: "StatefulSet", replicas: 1, firstNode: 0, undrained: true }],
  }));

test("a turn does not answer for a member that cannot start while its peer is down without the update (G4)", async () => {
  const bursts = [at("Draining", "new pods do not start"), at("called", "a pod elsewhere is not Ready")];
  const apps = [{ kind: "StatefulSet", replicas: 2, firstNode: 0 }] as const;
  for (const trace of await expectSafe(bursts, { nodes: nodes("main", "main", "main"), apps }))
    expect(trace.search(/free \(Completed\)/)).toBeLessThan(trace.search(/OVER +new pods do not start/));
});

test("pods whose PDB the reaper deletes as they are evicted keep their own floor (G8)", () =>
  expectSafe([at("Draining", ["the agent's network is slow", { duration: 3_000 }])], {
    rules: { ...PLAIN_RULES, reaper: "Delete" },
    apps: [{ kind: "Deployment", replicas: 4, firstNode: 0, pdb: "none may go", solo: "Recreate" }],
  }));

test("a pod on a node that has booted the update unreported does not show that it fails without it (G4)", () => {
  const [first, second] = nodes("main", "main");
  const unreported = at(
    "called",
    ["admission refuses the agent's status writes", { offset: 1 }],
    ["the machine loses power", { offset: 1, duration: 300 }],
  );
  return expectSafe([unreported], {
    nodes: [
      { ...first, need: "request" },
      { ...second, need: "update" },
    ],
    apps: [{ kind: "StatefulSet", replicas: 2, firstNode: 0 }],
    update: "breaks one app",
  });
});

test("a member that finds no node is not excused by a peer that is down on its own (G4)", async () => {
  const bursts = [
    at("Draining", ["no node has room", { duration: 20_000 }]),
    at("Soaking", ["a pod elsewhere is not Ready", { duration: 20_000 }]),
  ];
  const apps = [{ kind: "StatefulSet", replicas: 2, firstNode: 0, placement: "local disks" }] as const;
  for (const trace of await expectSafe(bursts, { apps }))
    expect(trace.search(/free \(Completed\)/)).toBeGreaterThan(trace.search(/OVER +no node has room/));
});
