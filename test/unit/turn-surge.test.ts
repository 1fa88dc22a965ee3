import { describe, expect, test } from "vitest";
import { podHealthOf } from "../../agent/facts/pod-health.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { SURGE } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { reattachPatch } from "../../shared/marks/detached.ts";
import { deploymentInfoOf } from "../../shared/model/cluster/workload.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { deployment, detached, jobPod, replica } from "./app-fixtures.ts";
import { NEED, NOW, OVERRUN, overriding, patched } from "./drain-fixtures.ts";
import { Drain, infosOf, pdbOver } from "./drain-player.ts";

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

  test.for([
    ["a replacement's node is down", NOW, "Failure", undefined],
    ["only an older pod's node is down", NOW - HOUR, "Interrupted", "NotReady"],
  ] as const)("holds the node only for the Deployment's own fault: %s", ([, createdAt, cause, remembered]) => {
    const lostPods = [{ ...podHealthOf(replica("web-2", "c", { ready: false, since: NOW })), createdAt }];
    const drain = surged()
      .elsewhere([unready("web-3")], 0, { lostPods })
      .play({}, 10 * MINUTE);
    expect(drain.log).toEqual(["detach web-1", "undo web-1"]);
    expect([drain.abort?.cause, drain.abort?.surge?.failure]).toEqual([cause, remembered]);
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
