import { describe, expect, test } from "vitest";
import { podHealthOf } from "../../agent/facts/pod-health.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { HOLD, SAFE_TO_EVICT, SURGE } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { reattachPatch } from "../../shared/marks/detached.ts";
import { deploymentInfoOf } from "../../shared/model/cluster/workload.ts";
import { runningTurnOf } from "../../shared/model/disruption/running-turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { barePod, deployment, detached, jobPod, member, replica } from "./app-fixtures.ts";
import { NOW, patched } from "./drain-fixtures.ts";
import { Drain, infosOf, pdbOver } from "./drain-player.ts";

const NEED = { since: iso(NOW - 30 * DAY), sources: ["sentinel"] };
const OVERRUN = { need: NEED, delayedSince: iso(NOW - 29 * DAY) };
const overriding = (...ignore: string[]) => ({
  stops: { state: { ...EMPTY_STATE, overrides: [{ nodes: ["a"], ignore, until: iso(NOW + DAY) }] }, age: 0 },
});
const unready = (name: string) => replica(name, "b", { ready: false });
const unschedulable = (name: string) => {
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "0/2 nodes fit." }];
  return { ...replica(name, ""), status: { phase: "Pending", conditions } };
};

const surged = (options?) => new Drain([replica("web-1", "a")], options).play();

describe("a surge (G9)", () => {
  test("evicts the pod only once its replacement is available, however short drain.timeout is", () => {
    const drain = surged({ spec: { drain: { timeout: "5s" } }, apps: { web: { minReadySeconds: 30 } } });
    drain.elsewhere([unready("web-2")], MINUTE).restart();
    expect(drain.turn.wait).toMatchObject({ waitingFor: "Surge", detail: expect.stringContaining("web-2 on node b") });
    drain.elsewhere([replica("web-2", "b", { since: drain.now })]).play({}, 30 * SECOND - 1);
    expect([drain.log, drain.last?.wakeAt]).toEqual([["detach web-1"], drain.now + 1]);

    drain.play({}, 1);
    expect([drain.log, drain.turn.phase]).toEqual([["detach web-1", "evict web-1"], "Rebooting"]);
    expect(closed({}, encode(drain.turn), NOW).history?.[0]?.surged).toEqual([
      { pod: "web-1", deployment: "default/web" },
    ]);
  });

  test("of an only pod waits for a PDB that says never, since an eviction would succeed if that had just opened", () => {
    const pdbs = [pdbOver("web", { maxUnavailable: 0 }, [1, 1, 1])];
    const drain = surged({ pdbs, allowed: { pods: 1, relief: 1 } });
    expect([drain.log, drain.turn.wait?.detail]).toEqual([[], expect.stringContaining("until PDB default/web allows")]);

    drain.elsewhere([], SECOND, { pdbs: new Map([["default", [pdbOver("web", { maxUnavailable: 1 }, [1, 0, 1])]]]) });
    expect(drain.log).toEqual(["detach web-1"]);
  });

  test("detaches and evicts only on a fresh read", () => {
    const { effects } = surged().elsewhere([replica("web-2", "b")]);
    const before = (kind: string) => effects[effects.findIndex((effect) => effect.kind === kind) - 1];
    for (const kind of ["Detach", "Evict"])
      expect(before(kind)).toEqual({ kind: "Read", reads: ["Pods", "Workloads"] });
  });

  test.for([
    ["opts out", replica("web-1", "a", { annotations: { [SURGE]: "false" } }), {}],
    ["is unready", replica("web-1", "a", { ready: false }), {}],
    ["is under surge.mode: Never", replica("web-1", "a"), { drain: { surge: { mode: "Never" } } }],
  ])("is not tried for a pod that %s", ([, pod, spec]) => {
    const drain = new Drain([pod], { spec, allowed: { pods: 1, relief: 1 } }).play();
    expect(drain.log).toEqual(["evict web-1"]);
  });

  test("does not take a pod that was starting already for the replacement", () => {
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2 } } }).elsewhere([unready("web-0")]);
    expect(drain.elsewhere([replica("web-0", "b"), unready("web-2")]).log).toEqual(["detach web-1"]);
    expect(drain.elsewhere([replica("web-0", "b"), replica("web-2", "b")]).log.at(-1)).toBe("evict web-1");
  });

  test("nor one that was Ready, but not yet for minReadySeconds (G8)", () => {
    const young = replica("web-0", "b", { since: NOW });
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2, minReadySeconds: 30 } } });
    expect(drain.elsewhere([young]).elsewhere([young, unready("web-2")], MINUTE).log).toEqual(["detach web-1"]);
    expect(drain.elsewhere([young, replica("web-2", "b")]).log.at(-1)).toBe("evict web-1");
  });

  test("does not take a pod that another node has just given back for the replacement", () => {
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2 } } });
    drain.elsewhere([patched(replica("web-0", "b"), { metadata: { ownerReferences: null } })]);
    expect(drain.elsewhere([replica("web-0", "b")]).log).toEqual(["detach web-1"]);
    expect(drain.elsewhere([replica("web-0", "b"), replica("web-2", "b")]).log.at(-1)).toBe("evict web-1");
  });

  test("keeps a pod that someone else gives back, and begins again once it is adopted", () => {
    const drain = surged();
    drain.play({ pods: drain.facts.pods.map((pod) => patched(pod, reattachPatch(pod))) });
    expect([drain.log, drain.turn.wait?.detail]).toEqual([
      ["detach web-1"],
      expect.stringContaining("ReplicaSet's again"),
    ]);
    expect(drain.adopt().log).toEqual(["detach web-1", "detach web-1"]);
  });

  test("takes several pods as a rolling update would", () => {
    const pods = [1, 2, 3, 4].map((index) => replica(`web-${index}`, "a"));
    const drain = new Drain(pods, { apps: { web: { replicas: 4 } } }).play();
    expect(drain.log).toEqual(["evict web-4", "detach web-3"]);
    drain.elsewhere([replica("web-5", "b")]);
    expect(drain.log.slice(2)).toEqual(["evict web-3", "detach web-2"]);
  });

  test("waits for another node's surge outside drain.timeout, but not for ever", () => {
    const theirs = () => [detached("web-2", "b", { at: iso(NOW + DAY) })];
    const drain = new Drain([replica("web-1", "a")], {
      apps: { web: { replicas: 2 } },
      spec: { drain: { timeout: "5s", waitForJobs: "0s" } },
    });
    drain.elsewhere(theirs()).play({}, 12 * MINUTE);
    expect(drain.turn.wait?.detail).toContain("another node's surge");
    drain.play({}, MINUTE).play({}, 5 * SECOND);
    expect([drain.log, drain.abort?.message]).toEqual([[], expect.stringContaining("did not finish within 5s")]);
  });

  test("ends with an eviction if the Deployment is deleted", () => {
    const drain = surged().elsewhere([], 0, { infos: infosOf(deploymentInfoOf(deployment("web", { replicas: 0 }))) });
    expect(drain.log).toEqual(["detach web-1", "evict web-1"]);
  });

  test.for([
    ["a pause", { stops: { state: { ...EMPTY_STATE, pauses: [{ since: iso(NOW) }] }, age: 0 } }, true],
    ["a release", { slot: "Lost" }, true],
    ["a reboot", { boot: { id: "boot-2", uptime: 0 } }, false],
  ])("is undone after %s, also by a restarted agent (G5, G6)", ([, change, keepsReplaced]) => {
    const drain = surged().restart().play(change);
    expect(drain.log).toEqual(["detach web-1", "undo web-1"]);
    expect(drain.effects.find(({ kind }) => kind === "UndoSurges")).toMatchObject({ keepsReplaced });
  });

  test("whose undoing is refused keeps neither the cordon nor the slot (G10)", () => {
    const drain = surged().play({ status: {}, justUndone: new Set(["uid-web-1"]) });
    expect([drain.last?.isOver, drain.isCordoned]).toEqual([true, false]);
  });
});

describe("a surge that fails", () => {
  const refusing = (message: string, since = NOW) => ({
    infos: infosOf({ ...deploymentInfoOf(deployment("web")), refusal: { message, since } }),
  });
  const FAILURES = {
    unschedulable: [(drain: Drain) => drain.elsewhere([unschedulable("web-2")]), "NoRoom", 3 * MINUTE],
    quota: [
      (drain: Drain) =>
        drain.elsewhere(
          [],
          0,
          refusing("forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1"),
        ),
      "NoRoom",
      3 * MINUTE,
    ],
    unready: [(drain: Drain) => drain.elsewhere([unready("web-2")]), "NotReady", 10 * MINUTE],
    uncreated: [(drain: Drain) => drain.elsewhere([], 0, refusing("failed calling webhook")), "NotReady", 10 * MINUTE],
  } as const;
  const needed = { pdbs: [pdbOver("web", { minAvailable: 1 }, [1, 1, 1])] };
  const under = (drain: object) => ({ spec: { drain }, allowed: { pods: 1, relief: 1 } });
  const evicts = under({ surge: { noRoomPolicy: "Evict" } });
  const reduces = under({ surge: { noRoomPolicy: "Reduce" } });

  test.for([
    ["unschedulable", "under noRoomPolicy: Reduce", reduces, "Failure"],
    ["quota", "under noRoomPolicy: Reduce", reduces, "Failure"],
    ["unschedulable", "under noRoomPolicy: Evict", evicts, undefined],
    ["quota", "under noRoomPolicy: Evict", evicts, undefined],
    ["unschedulable", "under noRoomPolicy: Abort", under({ surge: { noRoomPolicy: "Abort" } }), "Failure"],
    ["unschedulable", "if a PDB requires it", needed, "Failure"],
    ["unready", "by default", {}, "Interrupted"],
    ["uncreated", "by default", {}, "Interrupted"],
    ["unready", "if a PDB requires it", needed, "Failure"],
    ["unready", "under timeoutPolicy: Continue", under({ timeoutPolicy: "Continue" }), undefined],
    ["unready", "after maxDelay, which lifts no floor", { status: OVERRUN }, "Interrupted"],
  ] as const)("%s, %s", ([kind, , options, cause]) => {
    const [befall, failure, timeout] = FAILURES[kind];
    const drain = befall(surged(options)).play({}, timeout - 1);
    expect(drain.log).toEqual(["detach web-1"]);
    drain.play({}, 1);
    expect(drain.log).toEqual(["detach web-1", "undo web-1"]);
    expect(drain.effects).toContainEqual({
      kind: "RecordEvent",
      notice: expect.objectContaining({ reason: "SurgeFailed" }),
    });

    if (!cause) drain.adopt();
    const status = closed({}, encode(drain.turn), drain.now);
    expect([drain.abort?.cause, drain.log.includes("evict web-1")]).toEqual([cause, !cause]);
    expect(status.history?.[0]?.surged).toMatchObject([{ failure }]);
    expect(status.surgeFailures?.map((each) => [each.name, each.failure])).toEqual(cause && [["web", failure]]);
  });

  test("because admission refuses the change or the new pod is given up at once", () => {
    const drain = Object.assign(new Drain([replica("web-1", "a")], evicts), { refusal: "denied" }).play();
    expect(drain.log).toEqual(["evict web-1"]);
    const refused = surged(evicts).elsewhere([], 0, refusing("is forbidden: violates PodSecurity")).adopt();
    expect([refused.log, refused.abort?.surge?.failure]).toEqual([["detach web-1", "undo web-1"], "Refused"]);
  });

  test("is not one whose Deployment was refused pods before, until its own ReplicaSet has had time to try (G9)", () => {
    const stuck = () => surged().elsewhere([], 0, refusing("is forbidden: violates PodSecurity", NOW - HOUR));
    expect(stuck().elsewhere([unready("web-2")], MINUTE).log).toEqual(["detach web-1"]);
    expect(stuck().play({}, 15 * SECOND).log).toEqual(["detach web-1", "undo web-1"]);
  });

  test("gives a replacement that got its node late the whole of readyTimeout", () => {
    const drain = surged()
      .elsewhere([unschedulable("web-2")])
      .elsewhere([unready("web-2")], 2 * MINUTE);
    expect(drain.elsewhere([unschedulable("web-3")], 10 * MINUTE - 1).log).toEqual(["detach web-1"]);
  });

  test("does not take a pod that was broken already for the replacement", () => {
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2 } } }).elsewhere([unready("web-0")]);
    drain.elsewhere([unready("web-0"), unschedulable("web-2")], 3 * MINUTE);
    expect(encode(drain.turn).drain?.surges).toMatchObject([{ failure: "NoRoom" }]);
  });

  test("costs no more than the floor allows", () => {
    const pods = [replica("web-1", "a"), replica("web-2", "a")];
    const drain = new Drain(pods, { ...reduces, allowed: { pods: 1 }, apps: { web: { replicas: 2 } } }).play();
    drain.elsewhere([unschedulable("web-3")], 3 * MINUTE);
    expect(drain.log).toEqual(["detach web-2", "undo web-2"]);
    drain
      .adopt()
      .elsewhere([unschedulable("web-4")], 3 * MINUTE)
      .adopt();
    expect([drain.log.filter((deed) => deed.startsWith("evict")), drain.abort?.surge?.failure]).toEqual([[], "NoRoom"]);
  });

  const failedBefore = (failure: string) => [
    { namespace: "default", name: "web", uid: "uid-web", generation: 1, failure, message: "", since: iso(NOW - HOUR) },
  ];

  test.for([
    ["maxDelay", { status: { ...OVERRUN, surgeFailures: failedBefore("NotReady") } }],
    ["an override", { status: { need: NEED, surgeFailures: failedBefore("NotReady") }, ...overriding("workloads") }],
  ])("is not tried again once %s has ended its hold", ([, facts]) => {
    const drain = new Drain([replica("web-1", "a")], { ...facts, apps: { web: { replicas: 2 } } });
    expect(drain.elsewhere([replica("web-2", "b")]).log).toEqual(["evict web-1"]);
  });

  test.for([
    ["a PDB requires", needed],
    ["aborted the last turn", { status: { need: NEED, surgeFailures: failedBefore("NoRoom") } }],
  ])("has displaced nothing if it is one that %s", ([, options]) => {
    const pods = [replica("web-1", "a"), replica("api-1", "a"), jobPod("report-1", "a")];
    const spec = { drain: { waitForJobs: "0s" } };
    const drain = new Drain(pods, { spec, apps: { web: {}, api: {} }, ...options }).play();
    expect(drain.log).toEqual(["detach web-1"]);
    drain.elsewhere([replica("web-2", "b")]);
    expect(drain.log.slice(1)).toEqual(["detach api-1", "evict web-1", "evict report-1"]);
  });
});

describe("a member (G8)", () => {
  const sets = { db: { replicas: 3 } };
  const peers = (ready: boolean) => [member("db-1", "b", { ready }), member("db-2", "c")];
  const around = (ready: boolean, more = {}) => ({ around: { pods: peers(ready).map(podHealthOf), ...more } });
  const turnOnB = { turns: [runningTurnOf("b", { at: iso(NOW) }, undefined)] };

  test.for([
    ["goes while the others are Ready", around(true), true],
    ["stays while another is unready", around(false), false],
    ["stays while another's node is down", around(true, { downNodes: new Set(["b"]) }), false],
    ["stays while another's node is in a turn", around(true, turnOnB), false],
    ["goes by its PDB", { ...around(false), pdbs: [pdbOver("db", { maxUnavailable: 2 }, [2, 1, 3])] }, true],
    ["goes if the grant excuses the one that is down", { ...around(false), allowed: { pods: 1, excused: 1 } }, true],
    ["stays after maxDelay", { ...around(false), status: OVERRUN }, false],
  ])("%s", ([, facts, goes]) => {
    for (const mode of ["Evict", "Skip"]) {
      const drain = new Drain([member("db-0", "a")], { spec: { drain: { mode } }, sets, ...facts }).play();
      expect([drain.deeds.includes("Reboot"), drain.abort?.message]).toEqual(
        goes ? [true, undefined] : [false, expect.stringContaining("default/db")],
      );
    }
  });

  test.for([true, false])(
    "goes below a PDB only while the pods that it does not select stay Ready: %s (G8)",
    (ready) => {
      const primary = member("db-0", "a");
      Object.assign(primary.metadata.labels, { role: "primary" });
      const pdbs = [pdbOver("db", { selector: { matchLabels: { role: "primary" } }, minAvailable: 1 }, [1, 1, 1])];
      const peer = member("db-1", "b", { ready });
      peer.status.conditions[0].lastTransitionTime = iso(NOW);
      const pods = [primary, peer, member("db-2", "c")].map(podHealthOf);
      const options = {
        spec: { drain: { mode: "Skip" } },
        sets,
        pdbs,
        allowed: { pods: 1, relief: 1 },
        around: { pods },
      };
      expect(new Drain([primary], options).play().deeds.includes("Reboot")).toBe(ready);
    },
  );

  test("waits for an excused one that has recovered, until that is available (G8)", () => {
    const pods = [member("db-1", "b", { since: NOW }), member("db-2", "c")];
    const slow = { db: { replicas: 3, minReadySeconds: 30 } };
    const options = { sets: slow, allowed: { pods: 1, excused: 1 }, around: { pods: pods.map(podHealthOf) } };
    const drain = new Drain([member("db-0", "a")], options).play();
    expect([drain.log, drain.abort]).toEqual([[], undefined]);
    expect(drain.elsewhere(pods, 31 * SECOND).log).toEqual(["evict db-0"]);
  });

  test("goes once an operator has taken it from under the PDB that the grant counted on", () => {
    const drain = new Drain([member("db-0", "a")], { sets, ...around(true) });
    drain.facts.slot.grant.terms.allowances = {};
    expect(drain.play().log).toEqual(["evict db-0"]);
  });

  test("is tried alone under a closed PDB that the reaper may delete at any moment", () => {
    const pdbs = [pdbOver("db", { maxUnavailable: 0 }, [3, 3, 3])];
    const options = { sets, pdbs, spec: { pdbReaper: { mode: "Delete" } }, allowed: { pods: 2, excused: 2 } };
    const { effects } = new Drain([member("db-0", "a"), member("db-1", "a")], options).elsewhere([member("db-2", "c")]);
    expect(effects.find(({ kind }) => kind === "Evict")?.pods).toHaveLength(1);
  });

  test("is checked again when its eviction comes due", () => {
    const pdbs = [pdbOver("web", { minAvailable: 1 }, [1, 1, 1])];
    const drain = new Drain([member("db-0", "a"), replica("web-1", "a")], { sets, pdbs }).elsewhere(peers(true));
    drain.elsewhere([...peers(false), replica("web-2", "b")]);
    expect([drain.log, drain.abort?.cause]).toEqual([["detach web-1", "undo web-1"], "Interrupted"]);
  });

  describe("beside another on its node", () => {
    const third = member("db-2", "c");
    const back = (ready: boolean) => patched(member("db-1", "b", { ready }), { metadata: { uid: "new" } });
    const stepping = () =>
      new Drain([member("db-0", "a"), member("db-1", "a")], { sets, spec: { drain: { timeout: "5s" } } }).elsewhere([
        third,
      ]);

    test("goes once the first is back, outside drain.timeout", () => {
      const drain = stepping()
        .elsewhere([third, back(false)], 9 * MINUTE)
        .restart();
      expect([drain.log, drain.turn.wait?.waitingFor]).toEqual([["evict db-1"], "Replacement"]);
      drain.elsewhere([third, back(true)]);
      expect([drain.log, drain.turn.phase]).toEqual([["evict db-1", "evict db-0"], "Rebooting"]);
    });

    test("stays if the first is not back within surge.readyTimeout", () => {
      const drain = stepping().elsewhere([third, back(false)], 10 * MINUTE);
      expect([drain.log, drain.abort?.surge]).toMatchObject([
        ["evict db-1"],
        { kind: "StatefulSet", failure: "NotReady" },
      ]);
    });
  });
});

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

describe("two replicas that tolerate the cordon (G8)", () => {
  const tolerant = (name, node) => replica(name, node, { spec: { tolerations: [{ operator: "Exists" }] } });
  function firstBackHere() {
    const pods = [tolerant("web-1", "a"), tolerant("web-2", "a")];
    const drain = new Drain([], { apps: { web: { replicas: 2 } }, phase: "BeforeReboot" });
    drain.facts.pods = pods;
    drain.elsewhere([]);
    expect(drain.log).toEqual(["evict web-2"]);
    drain.facts.pods = [...drain.facts.pods, tolerant("web-3", "a")];
    drain.elsewhere([]);
    expect([drain.log, drain.turn.phase]).toEqual([["evict web-2", "evict web-1"], "Draining"]);
    return drain;
  }

  test("leave one by one, and one that comes back goes down with the node", () => {
    expect(firstBackHere().elsewhere([tolerant("web-4", "b")]).turn.phase).toBe("Rebooting");
  });

  test("end the turn, with a back-off and the fix, if both come back", () => {
    const drain = firstBackHere();
    drain.facts.pods = [...drain.facts.pods, tolerant("web-4", "a")];
    expect(drain.elsewhere([]).abort).toMatchObject({ cause: "Failure", message: expect.stringContaining("Narrow") });
  });
});
