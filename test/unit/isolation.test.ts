import { pino } from "pino";
import { describe, expect, test } from "vitest";
import { statusReport } from "../../cli/status/report.ts";
import { whyReport } from "../../cli/why/report.ts";
import { SlotClock } from "../../coordinator/clock-steps.ts";
import { FailureLog } from "../../coordinator/failure-log.ts";
import { GrantRefusals } from "../../coordinator/grants/refusals.ts";
import { recallOf } from "../../coordinator/grants/slot-upkeep.ts";
import { plan } from "../../coordinator/planner/grant/plan.ts";
import { reasonsToStore } from "../../coordinator/status/node-status.ts";
import { bareMetadataOf, StandIns } from "../../coordinator/view/stand-ins.ts";
import { CAUSES, WAIT_CODES } from "../../shared/api/causes.ts";
import { STATUS_REFUSED } from "../../shared/api/names.ts";
import { MOST_GRANT_BYTES } from "../../shared/api/slot.ts";
import { withCause } from "../../shared/api/stored-causes.ts";
import { bytesOf } from "../../shared/json.ts";
import { Pdbs } from "../../shared/kube/resources.ts";
import { ApiError, UnreachableError } from "../../shared/kube/transport.ts";
import { HOUR } from "../../shared/time/duration.ts";
import { numbered, World } from "./snapshots.ts";

const DENIED = new ApiError({ code: 422, message: "denied" });
const granted = ({ grants }) => grants.map(({ node }) => node);
const causes = ({ waiting }, node) => waiting.get(node)?.map(({ cause }) => cause);
const planWith = (world, extras) => plan({ ...world.snapshot(), ...extras }, world.now);

function termOn(world) {
  const clock = { now: () => world.now, monotonic: () => world.now };
  return { clock, failures: new FailureLog({ clock, log: pino({ enabled: false }) }, () => {}) };
}

describe("a job that fails (G7, G10)", () => {
  const job = { what: "write x", node: "a" };
  const refused = () => Promise.reject(DENIED);

  test("keeps its first words, unless a rule has denied it since", () => {
    const { failures } = termOn(new World());
    const wordsAfter = (message) => {
      failures.note(job, new ApiError({ code: 500, message }));
      return failures.failureOf(job).message;
    };
    expect([wordsAfter("etcd is slow"), wordsAfter("etcd is unwell")]).toEqual(
      Array(2).fill(expect.stringContaining("slow")),
    );
    expect(wordsAfter("a webhook denied the request")).toContain("webhook");
  });

  test("backs off, keeps its first time, and is forgotten once it works or is no longer tried", async () => {
    const world = new World();
    const { failures } = termOn(world);
    const since = new Date(world.now).toISOString();
    await failures.attempt(job, refused);
    expect(await failures.attempt(job, () => {})).toBe(false);
    expect(await failures.attempt({ what: "write y" }, () => {})).toBe(true);

    world.now = failures.sweep();
    await failures.attempt(job, refused);
    expect(failures.shown()).toMatchObject([{ node: "a", message: "The coordinator cannot write x: denied", since }]);
    world.now = failures.sweep();
    expect([await failures.attempt(job, () => {}), failures.shown()]).toEqual([true, []]);

    await failures.attempt(job, refused);
    world.advance("1m");
    expect([failures.sweep(), failures.shown()]).toEqual([Number.POSITIVE_INFINITY, []]);
  });

  test("is not blamed for an outage", async () => {
    const { failures } = termOn(new World());
    await expect(failures.attempt(job, () => Promise.reject(new UnreachableError("away")))).rejects.toThrow("away");
    expect(failures.shown()).toEqual([]);
  });
});

describe("a refused grant (G10)", () => {
  /** Plans and tries as a coordinator would, until a grant is not refused. */
  function tryUntilGranted(world, isRefused) {
    const term = termOn(world);
    const refusals = new GrantRefusals(term);
    const [began, tried] = [world.now, []];
    while (world.now < began + HOUR) {
      const [grant] = planWith(world, { refused: refusals.current() }).grants;
      if (!grant) world.now = term.failures.sweep();
      else if (!isRefused(grant)) return { tried, node: grant.node };
      else refusals.note(grant, DENIED);
      if (grant) tried.push(grant.node);
    }
    return { tried };
  }

  test("of a whole policy leaves the cluster's budget to others after three tries", () => {
    const world = new World(numbered(200));
    world.maxUnavailable = 1;
    world.setNode("z", { labels: { pool: "z" } });
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "z" } } }, "z");
    world.request();
    expect(tryUntilGranted(world, ({ policy }) => policy === "default")).toEqual({ tried: numbered(3), node: "z" });
  });

  test("of twenty nodes at the front of the queue does not starve the next", () => {
    const world = new World(numbered(21));
    world.request();
    expect(tryUntilGranted(world, ({ node }) => node !== "n20")).toEqual({ tried: numbered(20), node: "n20" });
  });
});

test("while rota-state is refused, a halt holds, its record is spared, and only its node waits for the write", () => {
  const world = new World(["a", "b", "c"]);
  world.stage("2.0", "a");
  world.grant();
  world.boot("a", "1.0");
  world.finish();
  world.request(["a", "b"]);
  world.stage("2.0", "c");
  const state = { message: "denied", unblockedBy: "Allow it.", since: "" };
  const result = planWith(world, { refused: { nodes: new Map(), policies: new Map(), lastAt: new Map(), state } });

  expect(result.grants).toMatchObject([{ node: "b", slot: "reboot-default-1" }]);
  expect(causes(result, "a")).toEqual(["StateRefused"]);
  expect(causes(result, "c")).toContain("VersionHalted");
});

test("an exception while one node or policy is planned, or an unreadable pod, stops no other node (G10)", () => {
  const world = new World({ a: {}, b: {}, c: { labels: { pool: "c" } }, d: {} });
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "c" } } }, "c");
  world.request();
  world.report("a", { obstacles: [null] });
  world.policies.get("c").schedule.windows = [null];
  const result = planWith(world, { unreadable: [{ subject: "pod/x/y", problem: "odd", node: "b" }] });

  expect(granted(result)).toEqual(["d"]);
  expect(["a", "b", "c"].map((node) => causes(result, node))).toEqual([
    ["PlanningFailed"],
    ["ObjectUnreadable"],
    ["InvalidPolicy"],
  ]);
});

test("a PDB that cannot be read stops only nodes with pods in its namespace, until it can be (G10)", () => {
  const world = new World(["a", "b"], { maxUnavailable: 2 });
  world.addPod("web", "a");
  world.request();
  const standIns = new StandIns();
  const { unreadable, onChange } = standIns.for(
    { resource: Pdbs, project: ({ metadata }) => ({ name: metadata.name }) },
    (pdb) => ({ metadata: bareMetadataOf(pdb) }),
    ({ metadata }) => ({ namespace: metadata.namespace }),
  );
  const blank = unreadable({ metadata: { name: "web", namespace: "default" } }, new Error("odd"));
  onChange(blank, undefined);
  const result = planWith(world, { unreadable: standIns.list() });
  expect(granted(result)).toEqual(["b"]);
  expect(result.waiting.get("a")[0].message).toBe("Rota cannot read poddisruptionbudget/default/web: odd");

  onChange({ name: "web" }, blank);
  expect(standIns.list()).toEqual([]);
});

test("a node whose agent is refused shows that over a stale turn, and one whose slot outlived its Node says so", () => {
  const world = new World(["a", "b"], { maxUnavailable: 2 });
  world.request();
  world.grant();
  world.slots.delete(world.turn("a").slot);
  world.setNode("a", { annotations: { [STATUS_REFUSED]: "denied" } });
  const slot = world.slots.get(world.turn("b").slot);
  world.slots.set(slot.name, { ...slot, grant: { ...slot.grant, nodeUid: "earlier" } });
  const why = (node) => whyReport(node, world.snapshot(), { namespace: "x", hasLeader: true }, world.now).reasons;

  expect(why("a")).toMatchObject([{ code: "Held", cause: "StatusRefused" }]);
  expect(why("b")).toMatchObject([{ cause: "TurnStalled", subject: `lease/${slot.name}` }]);
});

test("the largest policy and list of PDBs that are allowed make a grant that fits, and more is refused by name", () => {
  const names = (count, length) => numbered(count).map((name) => name.padEnd(length, "x"));
  const among = (count) => ({ matchExpressions: [{ key: "k", operator: "NotIn", values: names(count, 63) }] });
  const world = new World(["a"], { nodeSelector: among(4500), drain: { skipPodSelector: among(470) } });
  const cover = (name) => {
    world.addPdb(name, { pods: 2, maxUnavailable: 1 });
    for (const node of "ab") world.addPod(`${node}${name}`, node, { labels: { app: name } });
  };
  world.setNode("b");
  world.request("a");
  let size = 0;
  for (const name of names(200, 252)) {
    const [grant] = world.plan().grants;
    if (!grant) break;
    size = bytesOf(grant);
    cover(name);
  }
  expect(size).toBeGreaterThan(MOST_GRANT_BYTES * 0.8);
  expect(size).toBeLessThan(MOST_GRANT_BYTES - 2048);

  expect(causes(world.plan(), "a")).toEqual(["TooManyPdbs"]);
  world.setPolicy({ workloadRules: { namespaceSelector: among(500) } });
  expect(world.why("a")[0].message).toMatch(/spec\.workloadRules\.namespaceSelector.* is too large/);
});

describe.for([2 * HOUR, -2 * HOUR])("when the clock steps by %i ms", (step) => {
  /** Gives the plan after the step and this much elapsed time. */
  function stepped(world) {
    let [offset, elapsed] = [0, 0];
    const clock = { now: () => world.now + offset + elapsed, monotonic: () => elapsed };
    const steps = new SlotClock(clock);
    const slots = () => [...world.slots.values()].map(steps.correctSlot);
    slots();
    offset = step;
    return (seconds) => {
      elapsed = seconds * 1000;
      return { ...plan({ ...world.snapshot(), slots: slots() }, clock.now()), now: clock.now() };
    };
  }

  function inTurn(policy = {}) {
    const world = new World(["a", "b"], policy);
    world.request();
    world.grant();
    return world;
  }

  test("an offer still lasts 15 s", () => {
    const world = inTurn();
    for (const slot of world.slots.values()) Object.assign(slot, { state: "Offered", turn: undefined });
    const recalls = [14, 16].map(stepped(world)).map(({ fleet, now }) => recallOf(fleet.heldSlots[0], now)?.why);
    expect(recalls).toEqual([undefined, "offer not accepted"]);
  });

  test.for([
    ["Draining", 120, "AgentSilent"],
    ["Rebooting", 900, "RebootTimeout"],
  ])("a turn in %s still stalls after %i s", ([phase, seconds, reason]) => {
    const world = inTurn();
    world.enter("a", phase);
    const plans = [seconds - 1, seconds + 1].map(stepped(world));
    expect(plans.map(({ fleet }) => fleet.heldSlots[0].stall?.reason)).toEqual([undefined, reason]);
  });

  test("minInterval is neither cut short nor drawn out", () => {
    const world = inTurn({ minInterval: "1h" });
    world.finish();
    expect([3599, 3601].map(stepped(world)).map(granted)).toEqual([[], ["b"]]);
  });
});

describe("causes", () => {
  test.for(["limit", "queue", "gates", "cluster"])("a policy named %s is like any other", (name) => {
    const world = new World(["a", "b"], null);
    world.setPolicy({}, name);
    world.request();
    world.grant();
    const waitReasons = reasonsToStore(world.why("b"), [], world.now);
    world.report("b", { waitReasons });
    const status = statusReport(world.snapshot(), { namespace: "x", leader: "l" }, world.now);
    const why = whyReport("b", world.snapshot(), { namespace: "x", hasLeader: true }, world.now);
    const inFormat1 = waitReasons.map(({ cause: _, ...reason }) => withCause(reason));

    for (const reasons of [waitReasons, status.waiting, why.reasons, inFormat1])
      expect(reasons).toMatchObject([{ code: "NoBudget", cause: "BudgetInUse" }]);
    expect(status.policies).toMatchObject([{ waiting: 1, blocked: 0 }]);
    expect(why.reasons[0].detail).toContain("In a turn: a");
  });

  test.for([
    ["NoBudget", "policy/limit/limit", "ZeroBudget"],
    ["NoBudget", "node/a", "NodesDown"],
    ["Held", "node/a", "NodeHold"],
    ["Held", "pod/db/backup", "PodHold"],
    ["Held", "coordinator", "GrantRefused"],
    ["Gate", "gate/gates", "GateShut"],
    ["Gate", "gates", "GatesPending"],
    ["Halted", "policy/limit", "PolicyHalted"],
  ])("format 1's %s of %s is read as %s", ([code, subject, cause]) => {
    expect(withCause({ code, subject }).cause).toBe(cause);
  });

  test("a cause that only a newer release knows becomes one of the same code", () => {
    const read = WAIT_CODES.map((code) => withCause({ code, subject: "x", cause: "Future" }).cause);
    expect(read.map((cause) => CAUSES[cause].code)).toEqual(WAIT_CODES);
  });
});
