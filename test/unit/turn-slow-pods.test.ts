import { describe, expect, test } from "vitest";
import { HOLD, SAFE_TO_EVICT } from "../../shared/api/names.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { barePod, jobPod, member, replica } from "./app-fixtures.ts";
import { NOW, OVERRUN, overriding, patched } from "./drain-fixtures.ts";
import { Drain } from "./drain-player.ts";

describe("drain.waitForJobs", () => {
  const spec = { drain: { waitForJobs: "10m", timeout: "5s" } };
  const job = (annotations?, since = NOW) => jobPod("report-1", "a", { annotations, since });
  const jobs = new Map([["uid-report", { uid: "uid-report", retries: 0 }]]);
  const other = replica("web-1", "a", { ready: false });

  test("cordons and evicts nothing until the Jobs have finished, outside drain.timeout", () => {
    const bare = barePod("task", "a", { spec: { restartPolicy: "OnFailure" } });
    const drain = new Drain([job({ [HOLD]: "busy" }), bare, other], { spec, phase: "BeforeReboot" }).play();
    drain.play({}, 9 * MINUTE).restart();
    expect([drain.isCordoned, drain.log, drain.turn.wait?.detail]).toEqual([
      true,
      [],
      expect.stringContaining("default/report-1, default/task"),
    ]);
    expect([drain.play({ pods: [other] }).log, drain.turn.phase]).toEqual([["evict web-1"], "Rebooting"]);
  });

  test("gives no cordon to a node whose held Job has already run for longer", () => {
    const drain = new Drain([job({ [HOLD]: "busy" }, NOW - HOUR)], { spec, phase: "BeforeReboot" }).play();
    expect(drain.phases).not.toContain("Draining");
  });

  test.for([
    ["evicts a Job", job(), {}, undefined],
    ["refuses a pod with no controller", barePod("task", "a", { spec: { restartPolicy: "Never" } }), {}, "Failure"],
    ["aborts for a hold", job({ [HOLD]: "busy" }), {}, "Workload"],
    ["aborts for an autoscaler's annotation", job({ [SAFE_TO_EVICT]: "false" }), {}, "Workload"],
    ["aborts for a Job that would fail for good", job(), { around: { jobs } }, "Workload"],
    ["evicts a held Job after maxDelay", job({ [HOLD]: "busy" }), { status: OVERRUN }, undefined],
    ["evicts a held Job by an override", job({ [HOLD]: "busy" }), overriding("holds"), undefined],
  ])("at the limit %s", ([, pod, facts, cause]) => {
    const drain = new Drain([pod], { spec, ...facts }).play().play({}, 10 * MINUTE - 1);
    expect([drain.turn.wait?.waitingFor, drain.last?.wakeAt]).toEqual(["Jobs", drain.now + 1]);
    drain.play({}, 1);
    expect([drain.abort?.cause, drain.log]).toEqual([cause, cause ? [] : ["evict report-1"]]);
  });

  test("also waits for a held Job that is bound to the node after the drain", () => {
    const hooks = { afterDrain: [{ annotation: "example.com/ok" }] };
    const drain = new Drain([], { spec: { ...spec, hooks } }).play().play({ pods: [job({ [HOLD]: "busy" })] });
    expect([drain.phases.at(-2), drain.turn.wait?.waitingFor]).toEqual(["AfterDrain", "Jobs"]);
  });
});

describe("a pod that stops slowly", () => {
  const stopping = (name: string, grace: number) =>
    patched(member(name, "a"), {
      metadata: { deletionTimestamp: iso(NOW + grace), deletionGracePeriodSeconds: grace / SECOND },
    });
  const evicted = (grace: number, facts = {}) => {
    const options = { sets: { db: { replicas: 1 } }, allowed: { pods: 1, relief: 1 }, ...facts };
    const drain = new Drain([member("db-0", "a")], options);
    drain.carryOut = (effect) =>
      void (effect.kind === "Evict" && Object.assign(drain.facts, { pods: [stopping("db-0", grace)] }));
    return drain.play();
  };

  test("is waited for past drain.timeout, also by a restarted agent", () => {
    const drain = evicted(HOUR)
      .play({}, 15 * MINUTE)
      .restart()
      .play({}, 40 * MINUTE);
    expect(drain.turn.phase).toBe("Draining");
    expect(drain.play({ pods: [] }).deeds).toEqual(["Evict", "Reboot"]);
  });

  test("is not waited for once it is past its grace period", () => {
    expect(evicted(MINUTE).play({}, 15 * MINUTE).abort?.message).toContain("stuck Terminating");
  });

  test("holds its node after maxSoak more, so that no turn restarts it again", () => {
    const drain = evicted(DAY)
      .play({}, 15 * MINUTE)
      .play({}, HOUR - 1);
    expect(drain.turn.phase).toBe("Draining");
    expect(drain.play({}, 1).abort).toMatchObject({ cause: "Workload", surge: { name: "db", failure: "NotReady" } });
  });

  test("is cut short then, once maxDelay has passed", () => {
    const drain = evicted(DAY, { status: OVERRUN }).play({}, 15 * MINUTE);
    expect([drain.turn.phase, drain.play({}, HOUR).deeds]).toEqual(["Draining", ["Evict", "Reboot"]]);
  });

  test("does not use up its replacement's time", () => {
    const [first, third] = [member("db-0", "a"), member("db-2", "c")];
    const drain = new Drain([first, member("db-1", "a")], { sets: { db: { replicas: 3 } } }).elsewhere([third]);
    drain.play({ pods: [first, stopping("db-1", HOUR)] });
    for (let round = 0; round < 4; round++) drain.play({}, 10 * MINUTE);
    drain.play({ pods: [first] }, MINUTE).play({}, 9 * MINUTE);
    drain.elsewhere([third, patched(member("db-1", "b"), { metadata: { uid: "new" } })]);
    expect([drain.log, drain.turn.phase]).toEqual([["evict db-1", "evict db-0"], "Rebooting"]);
  });
});
