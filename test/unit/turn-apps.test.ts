import { describe, expect, test } from "vitest";
import { appPodOf } from "../../agent/facts/apps.ts";
import { decode, encode } from "../../agent/turn/codec.ts";
import { closed } from "../../agent/turn/history.ts";
import { HOLD, SAFE_TO_EVICT, SURGE, TEMPLATE_HASH } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { deploymentInfoOf, statefulSetInfoOf } from "../../shared/rules/apps.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { barePod, budget, deployment, detached, jobPod, member, replica, statefulSet } from "./app-fixtures.ts";
import { NOW, patched, turnIn } from "./drain-fixtures.ts";
import { NO_BASELINE, TurnPlayer } from "./turn-fixtures.ts";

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

/** A drain of node "a" that carries out surges as the API server and the ReplicaSet would, and lists what it did to pods. */
class Drain extends TurnPlayer {
  readonly log: string[] = [];
  /** Why the API server refuses to detach a pod. */
  refusal?: string;

  constructor(pods, { spec = {}, apps = { web: {} }, budgets = [], phase = "Draining", ...facts } = {}) {
    const owners = new Map(
      Object.entries(apps).map(([name, own]) => [`default/${name}`, deploymentInfoOf(deployment(name, own))]),
    );
    const deployments = {
      owners,
      pods: [],
      budgets,
      turns: new Map(),
      hasOtherNodes: true,
      shareableClaims: new Set(),
      watch: "Current",
    };
    super(decode({ ...turnIn(phase, spec), baseline: NO_BASELINE }), { pods, deployments, ...facts });
  }

  get abort() {
    return encode(this.turn).abort;
  }

  /** Sets the Deployments' pods on other nodes. */
  elsewhere(pods, after = 0, more = {}): this {
    return this.play({ deployments: { ...this.facts.deployments, pods: pods.map(appPodOf), ...more } }, after);
  }

  restart(): this {
    this.turn = decode(encode(this.turn));
    return this.play({ detachments: new Map(), evictions: new Map() });
  }

  override carryOut(effect): void {
    const change = (verb: string, pod, next) => {
      this.log.push(`${verb} ${pod.metadata.name}`);
      this.facts.pods = this.facts.pods.flatMap((each) => (each === pod ? (next ?? []) : each));
    };
    for (const { pod, detachment } of effect.kind === "Detach" ? effect.surges : []) {
      this.facts.detachments = new Map([...this.facts.detachments, [pod.metadata.uid, { refusal: this.refusal }]]);
      const orphan = patched(patched(pod, detachPatch(detachment)), { metadata: { ownerReferences: null } });
      if (!this.refusal) change("detach", pod, orphan);
    }
    for (const pod of effect.kind === "UndoSurges" ? effect.pods : [])
      change("undo", pod, patched(pod, reattachPatch(pod)));
    for (const pod of effect.kind === "Evict" ? effect.pods : []) change("evict", pod, undefined);
  }

  /** The ReplicaSets take back the pods that have their label again. */
  adopt(): this {
    const pods = this.facts.pods.map((pod) =>
      pod.metadata.labels?.[TEMPLATE_HASH] ? replica(pod.metadata.name, "a") : pod,
    );
    return this.play({ pods });
  }
}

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

  test("detaches and evicts only on a fresh read", () => {
    const { effects } = surged().elsewhere([replica("web-2", "b")]);
    const before = (kind: string) => effects[effects.findIndex((effect) => effect.kind === kind) - 1];
    for (const kind of ["Detach", "Evict"]) expect(before(kind)).toEqual({ kind: "Read", reads: ["Deployments"] });
  });

  test.for([
    ["opts out", replica("web-1", "a", { annotations: { [SURGE]: "false" } }), {}],
    ["is unready", replica("web-1", "a", { ready: false }), {}],
    ["is under surge.mode: Never", replica("web-1", "a"), { drain: { surge: { mode: "Never" } } }],
  ])("is not even looked into for a pod that %s", ([, pod, spec]) => {
    const drain = new Drain([pod], { spec, deployments: undefined }).play();
    expect(drain.log).toEqual(["evict web-1"]);
    expect(drain.effects.flatMap(({ reads = [] }) => reads)).not.toContain("Deployments");
  });

  test("does not take a pod that was starting already for the replacement", () => {
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2 } } }).elsewhere([unready("web-0")]);
    expect(drain.elsewhere([replica("web-0", "b"), unready("web-2")]).log).toEqual(["detach web-1"]);
    expect(drain.elsewhere([replica("web-0", "b"), replica("web-2", "b")]).log.at(-1)).toBe("evict web-1");
  });

  test("does not take a pod that another node has just given back for the replacement", () => {
    const drain = new Drain([replica("web-1", "a")], { apps: { web: { replicas: 2 } } });
    drain.facts.deployments.owners.get("default/web").selector = { matchLabels: { app: "web" } };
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
    expect(drain.log).toEqual(["evict web-1", "detach web-2"]);
    drain.elsewhere([replica("web-5", "b")]);
    expect(drain.log.slice(2)).toEqual(["evict web-2", "detach web-3"]);
  });

  test("waits for another node's surge outside drain.timeout, but not for ever", () => {
    const theirs = () => [detached("web-2", "b", { at: iso(NOW + DAY) })];
    const drain = new Drain([replica("web-1", "a")], {
      apps: { web: { replicas: 2 } },
      spec: { drain: { timeout: "5s" } },
    });
    drain.elsewhere(theirs()).play({}, 12 * MINUTE);
    expect(drain.turn.wait?.detail).toContain("another node's surge");
    drain.play({}, MINUTE).play({}, 5 * SECOND);
    expect([drain.log, drain.abort?.message]).toEqual([[], expect.stringContaining("did not finish within 5s")]);
  });

  test("ends with an eviction if the Deployment is deleted", () => {
    const drain = surged().elsewhere([], 0, { owners: new Map([["default/web", null]]) });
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
  const owners = (refusal: string, refusedSince?: number) => ({
    owners: new Map([["default/web", { ...deploymentInfoOf(deployment("web")), refusal, refusedSince }]]),
  });
  const FAILURES = {
    unschedulable: [(drain: Drain) => drain.elsewhere([unschedulable("web-2")]), "NoRoom", 3 * MINUTE],
    quota: [(drain: Drain) => drain.elsewhere([], 0, owners("forbidden: exceeded quota: pods")), "NoRoom", 3 * MINUTE],
    unready: [(drain: Drain) => drain.elsewhere([unready("web-2")]), "NotReady", 10 * MINUTE],
    uncreated: [(drain: Drain) => drain.elsewhere([], 0, owners("failed calling webhook")), "NotReady", 10 * MINUTE],
  } as const;
  const needed = { budgets: [budget("web", { minAvailable: 1 }, 0)] };
  const under = (drain: object) => ({ spec: { drain } });

  test.for([
    ["unschedulable", "by default", {}, undefined],
    ["quota", "by default", {}, undefined],
    ["unschedulable", "under noRoomPolicy: Abort", under({ surge: { noRoomPolicy: "Abort" } }), "Failure"],
    ["unschedulable", "if a PDB requires it", needed, "Failure"],
    ["unready", "by default", {}, "Interrupted"],
    ["uncreated", "by default", {}, "Interrupted"],
    ["unready", "if a PDB requires it", needed, "Failure"],
    ["unready", "under timeoutPolicy: Continue", under({ timeoutPolicy: "Continue" }), undefined],
    ["unready", "after maxDelay", { status: OVERRUN }, undefined],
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
    const drain = Object.assign(new Drain([replica("web-1", "a")]), { refusal: "denied" }).play();
    expect(drain.log).toEqual(["evict web-1"]);
    expect(surged().elsewhere([], 0, owners("is forbidden: violates PodSecurity")).adopt().log).toContain(
      "evict web-1",
    );
  });

  test("is not one whose Deployment was refused pods before, until its own ReplicaSet has had time to try (G9)", () => {
    const stuck = () => surged().elsewhere([], 0, owners("is forbidden: violates PodSecurity", NOW - HOUR));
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

  test("costs one pod at a time", () => {
    const drain = new Drain([replica("web-1", "a"), replica("web-2", "a")], { apps: { web: { replicas: 2 } } }).play();
    drain.elsewhere([unschedulable("web-3")], 3 * MINUTE);
    expect(drain.log).toEqual(["detach web-1", "undo web-1"]);
    expect(drain.adopt().log.slice(2)).toEqual(["evict web-1", "detach web-2"]);
  });

  const failedBefore = (failure: string) => [
    { namespace: "default", name: "web", uid: "uid-web", generation: 1, failure, message: "", since: iso(NOW - HOUR) },
  ];

  test.for([
    ["maxDelay", { status: { ...OVERRUN, surgeFailures: failedBefore("NotReady") } }],
    ["an override", { status: { need: NEED, surgeFailures: failedBefore("NotReady") }, ...overriding("workloads") }],
  ])("is not tried again once %s has ended its hold", ([, facts]) => {
    expect(surged(facts).log).toEqual(["evict web-1"]);
  });

  test.for([
    ["a PDB requires", needed],
    ["aborted the last turn", { status: { need: NEED, surgeFailures: failedBefore("NoRoom") } }],
  ])("has displaced nothing if it is one that %s", ([, options]) => {
    const pods = [replica("web-1", "a"), replica("api-1", "a"), jobPod("report-1", "a")];
    const drain = new Drain(pods, { apps: { web: {}, api: {} }, ...options }).play();
    expect(drain.log).toEqual(["detach web-1"]);
    drain.elsewhere([replica("web-2", "b")]);
    expect(drain.log.slice(1)).toEqual(["detach api-1", "evict web-1", "evict report-1"]);
  });
});

describe("a member (G8)", () => {
  const membersWith = (isReady: boolean, more = {}) => ({
    owners: new Map([["default/db", statefulSetInfoOf(statefulSet("db"))]]),
    pods: [member("db-0", "a"), member("db-1", "b", { ready: isReady }), member("db-2", "c")].map(appPodOf),
    budgets: [],
    turns: new Map(),
    downNodes: new Set(),
    ...more,
  });
  const turnOnB = (policy: string) => ({ turns: new Map([["b", { node: "b", policy, open: false, displaced: [] }]]) });

  test.for([
    ["stays while another is unready", { members: membersWith(false) }, false],
    ["stays while another's node is down", { members: membersWith(true, { downNodes: new Set(["b"]) }) }, false],
    ["stays for another policy's turn", { members: membersWith(true, turnOnB("other")) }, false],
    ["goes beside its own policy's turn", { members: membersWith(false, turnOnB("default")) }, true],
    ["goes by its PDB", { members: membersWith(false, { budgets: [budget("db", { maxUnavailable: 2 }, 1)] }) }, true],
    ["goes by an override", { members: membersWith(false), ...overriding("workloads") }, true],
    ["goes after maxDelay", { members: membersWith(false), status: OVERRUN }, true],
  ])("%s", ([, facts, goes]) => {
    for (const mode of ["Evict", "Skip"]) {
      const drain = new Drain([member("db-0", "a")], { spec: { drain: { mode } }, ...facts }).play();
      expect([drain.deeds.includes("Reboot"), drain.abort?.message]).toEqual(
        goes ? [true, undefined] : [false, expect.stringContaining("cannot spare")],
      );
    }
  });

  test("is checked again when its eviction comes due", () => {
    const pods = [member("db-0", "a"), replica("web-1", "a")];
    const drain = new Drain(pods, {
      members: membersWith(true),
      budgets: [budget("web", { minAvailable: 1 }, 0)],
    }).play();
    drain.play({ members: membersWith(false) });
    expect(drain.turn.phase).toBe("Draining");
    drain.elsewhere([replica("web-2", "b")]);
    expect([drain.log, drain.abort?.cause]).toEqual([["detach web-1", "undo web-1"], "Interrupted"]);
  });
});

describe("drain.waitForJobs", () => {
  const spec = { drain: { waitForJobs: "10m", timeout: "5s" } };
  const job = (annotations?, since = NOW) => jobPod("report-1", "a", { annotations, since });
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
