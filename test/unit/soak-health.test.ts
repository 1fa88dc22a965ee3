import { describe, expect, test } from "vitest";
import { podHealthsOf } from "../../agent/facts/pod-health.ts";
import { decode } from "../../agent/turn/codec.ts";
import { MIN_SOAK } from "../../shared/api/names.ts";
import { detachPatch } from "../../shared/marks/detached.ts";
import { iso } from "../../shared/time/clock.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, patched } from "./drain-fixtures.ts";
import { CORDONED_AT, fresh, on, SoakPlayer } from "./soak-fixtures.ts";

const [WEB_A, WEB_B] = [on("a", "web-0"), on("b", "web-1")];
const WEB = [WEB_A, WEB_B];
const DB = [on("a", "db-2"), on("b", "db-0"), on("c", "db-1")];
const PEERS = DB.slice(1);
const LOGS = [on("a", "logs-0")];
const SUCCESSOR = fresh("b", "web-2");
const LATER = NOW + 2 * SECOND;
const crashing = { state: "Crashing" } as const;
const unready = { state: "Unready" } as const;
const badImage = { ...crashing, template: "v2" };
const rolled = { owner: { generation: 2, template: "v2" } };
const scaled = (desired: number) => ({ owner: { generation: 2, desired } });
const refused = (refusal: string, Service?: object | null) => ({
  owner: { refusal, podLabels: { app: "web" } },
  answers: { Service },
});
const unreachable = (host: string) => `failed calling webhook "x": Post "https://${host}:443/": connection refused`;
const refusalAt = (at: number) => ({ answers: { Refusal: { message: "exceeded quota", at } } });

describe("the soak is healthy (G10)", () => {
  test.for([
    ["with its successor Ready", WEB, [WEB_B, SUCCESSOR], {}],
    ["while a pod elsewhere is down", WEB, [on("b", "web-1", crashing), SUCCESSOR], {}],
    ["while a pod on an updated node is down", [WEB_A, on("c", "web-1")], [on("c", "web-1", crashing), SUCCESSOR], {}],
    ["while an autoscaler's pod has no room", WEB, [WEB_B, SUCCESSOR, fresh("", "web-3", { createdAt: LATER })], {}],
    [
      "while a bad image fails here beside it",
      WEB,
      [WEB_B, SUCCESSOR, fresh("a", "web-3", { ...badImage, createdAt: LATER })],
      rolled,
    ],
    [
      "if another turn's successor got this node",
      WEB,
      [fresh("", "web-2"), fresh("a", "web-3", { createdAt: LATER })],
      {},
    ],
    ["if the owner is gone", WEB, [], { owner: { isGone: true } }, "NotWanted"],
    ["if it is smaller", WEB, [WEB_B], scaled(1), "NotWanted"],
    ["also if what is left crashes", WEB, [on("b", "web-1", crashing)], scaled(1), "NotWanted"],
    ["if it has another selector", WEB, [], { owner: { uid: "new", selector: "other" } }, "NotWanted"],
    ["if the member's ordinal is not wanted", DB, PEERS, scaled(2), "NotWanted"],
    [
      "if a DaemonSet has left the node",
      LOGS,
      [],
      { owner: { placement: { nodeSelector: { gpu: "yes" } } } },
      "NotWanted",
    ],
    ["if a new template fails everywhere", DB, [...PEERS, fresh("a", "db-2", badImage)], rolled, "TemplateChanged"],
    [
      "if a DaemonSet's does",
      LOGS,
      [fresh("a", "logs-1", badImage)],
      { ...rolled, answers: { Siblings: podHealthsOf([fresh("a", "logs-1", badImage)]) } },
      "TemplateChanged",
    ],
    ["if a quota refuses the successor", WEB, [WEB_B], refused("exceeded quota"), "Refused"],
    ["or a member", DB, PEERS, refusalAt(NOW), "Refused"],
    ["if others' webhook is down", WEB, [WEB_B], refused(unreachable("hook.infra.svc"), { app: "web" }), "Refused"],
    ["also in this namespace", WEB, [WEB_B], refused(unreachable("hook.shop.svc"), { app: "hook" }), "Refused"],
    ["if the successor's node is lost", WEB, [WEB_B, fresh("lost", "web-2", unready)], {}, "NodeLost"],
    [
      "if the template fails on the old version too",
      WEB,
      [on("b", "web-1", { ...crashing, since: NOW }), fresh("a", "web-2", crashing)],
      {},
      "FailsWithoutRelease",
    ],
  ])("%s", ([, before, after, world, reason]) => {
    const player = new SoakPlayer(before).sees(after, world, 20 * SECOND).sees(after);
    expect([player.turn.wait?.waitingFor, player.record.evidence]).toEqual(["Soak", undefined]);
    expect(player.reasons).toEqual(reason ? [reason] : []);
    const events = player.effects.flatMap(({ notice }) => (notice ? [[notice.reason, notice.object.name]] : []));
    expect(events).toEqual(reason ? [["SoakExcused", before[0].metadata.ownerReferences[0].name]] : []);
  });
});

describe("the soak waits, and says for what (G4, G7)", () => {
  const recent = on("b", "web-1", { createdAt: CORDONED_AT });
  const unplaced = on("", "web-1", { createdAt: CORDONED_AT });
  test.for([
    ["a successor with no room", WEB, [WEB_B, fresh("", "web-2")], {}, /shop\/web-2 .* Pending.*3 Insufficient cpu/],
    [
      "one that crashes on an old node",
      WEB,
      [WEB_B, fresh("b", "web-2", crashing)],
      {},
      /web-2 .* node b.*CrashLoopBackOff/,
    ],
    ["though a pod elsewhere recovers", [WEB_A, on("b", "web-1", unready)], [WEB_B], {}, /web-0 .* not been replaced/],
    [
      "though scaling down left a pod with no room",
      [WEB_A, unplaced],
      [unplaced],
      scaled(1),
      /web-0 .* not been replaced/,
    ],
    ["though a pod came just before the cordon", [WEB_A, recent], [recent], {}, /web-0 .* not been replaced/],
    [
      "though a later pod is Ready",
      WEB,
      [WEB_B, fresh("", "web-2"), fresh("b", "web-3", { createdAt: LATER })],
      scaled(3),
      /web-2/,
    ],
    [
      "though another member recovers",
      [DB[0], on("b", "db-0", unready), DB[2]],
      PEERS,
      {},
      /db-2 .* not been replaced/,
    ],
    ["though the set has grown", DB, [...PEERS, fresh("b", "db-3")], scaled(4), /db-2/],
    ["though it has shrunk by others", [on("a", "db-0"), on("b", "db-1")], [], scaled(1), /db-0/],
    ["though it was recreated as it was", DB, PEERS, { owner: { uid: "new" } }, /db-2/],
    [
      "though a stuck rollout has a pod to spare",
      [...WEB, on("b", "web-5", badImage)],
      [WEB_B, on("b", "web-5", badImage)],
      { owner: { desired: 2 } },
      /web-0/,
    ],
    [
      "though another node is lost",
      [WEB_A, on("lost", "web-1")],
      [on("lost", "web-1", unready), fresh("", "web-2")],
      {},
      /web-2/,
    ],
    ["a bad template that the eviction set loose", DB, [...PEERS, fresh("a", "db-2", badImage)], {}, /db-2/],
    [
      "a new template that is Ready elsewhere",
      WEB,
      [fresh("", "web-2", { template: "v2" }), fresh("b", "web-3", { template: "v2", createdAt: LATER })],
      rolled,
      /web-2/,
    ],
    ["a refusal from before the turn", DB, PEERS, refusalAt(NOW - HOUR), /db-2/],
    [
      "a webhook that the turn displaced",
      WEB,
      [WEB_B],
      refused(unreachable("web.shop.svc"), { app: "web" }),
      /failed calling webhook/,
    ],
    ["one that it may have", WEB, [WEB_B], refused(unreachable("hooks.example.com")), /failed calling webhook/],
    ["a pod that only shows Ready from the old boot", LOGS, LOGS, {}, /logs-0 .* not Ready on this boot/],
  ])("%s", ([, before, after, world, detail]) => {
    const player = new SoakPlayer(before).sees(after, world).sees(after, world, HOUR);
    expect(player.turn.wait).toMatchObject({ stalled: true, detail: expect.stringMatching(detail) });
    expect([player.reasons, player.record.evidence]).toEqual([[], undefined]);
  });
});

describe("evidence against the release", () => {
  const broken = () => new SoakPlayer(WEB).sees([WEB_B, fresh("a", "web-2", crashing)]);

  test.for([
    ["a crash on this node", WEB, [WEB_B, fresh("a", "web-2", crashing)]],
    ["a crash on another with the target version", WEB, [WEB_B, fresh("c", "web-2", crashing)]],
    ["a pod that stays unready", DB, [...PEERS, fresh("a", "db-2", unready)]],
    ["a pod that stayed", LOGS, [on("a", "logs-0", { ...crashing, since: NOW })]],
    ["a later pod on this node", WEB, [WEB_B, SUCCESSOR, fresh("a", "web-3", { ...crashing, createdAt: LATER })]],
    [
      "a new template that is Ready on the old version",
      WEB,
      [fresh("b", "web-3", { template: "v2" }), fresh("a", "web-2", badImage)],
    ],
  ])("is %s, and reaches the slot", ([, before, after]) => {
    const player = new SoakPlayer(before).sees(after, rolled, 20 * SECOND);
    expect(player.facts.slot.turn.evidence).toMatchObject([{ pod: after.at(-1).metadata.name }]);
    expect([player.turn.wait?.waitingFor, player.reasons]).toEqual(["Recovery", []]);
  });

  test("is not a pod that was marked unready while the node was down, but is one that drops out later", () => {
    const player = new SoakPlayer(LOGS).sees([on("a", "logs-0", { ...unready, since: NOW })], {}, MINUTE);
    expect([player.turn.wait?.waitingFor, player.record.evidence]).toEqual(["Recovery", undefined]);
    expect(player.sees([fresh("a", "logs-0", { ...unready, since: player.now })]).record.evidence).toHaveLength(1);
  });

  test("is not a pod that is still starting", () => {
    const player = new SoakPlayer(WEB).sees([WEB_B, fresh("a", "web-2", unready)]);
    expect(player.sees([WEB_B], scaled(1)).turn.wait?.waitingFor).toBe("Soak");
  });

  test.for([
    ["deleting the workload", [], { owner: { isGone: true } }],
    ["scaling it down", [WEB_B], scaled(1)],
    ["a bad image", [fresh("a", "web-3", badImage), fresh("b", "web-4", badImage)], rolled],
    ["moving the pod to the old version", [WEB_B, fresh("b", "web-3", { createdAt: LATER })], {}],
    ["a quota", [WEB_B], refused("exceeded quota")],
    ["a flap elsewhere", [on("b", "web-1", { ...unready, since: NOW + HOUR }), fresh("a", "web-2", crashing)], {}],
    ["a pod that was failing all along", [on("b", "web-1", crashing), fresh("a", "web-2", crashing)], {}],
    ["one on a lost node", [on("lost", "web-1", { ...crashing, since: NOW }), fresh("a", "web-2", crashing)], {}],
    [
      "one of several on the old version",
      [WEB_B, fresh("b", "web-7", { ...crashing, createdAt: LATER }), fresh("a", "web-2", crashing)],
      {},
    ],
  ])("outlasts a restart and %s", ([, after, world]) => {
    const player = broken();
    player.turn = decode(JSON.parse(JSON.stringify(player.record)));
    player.sees(after, world, HOUR);
    expect(player.turn.wait).toMatchObject({
      stalled: true,
      detail: expect.stringMatching(/web-2 .* Ready without 2/),
    });
    expect([player.record.evidence?.length, player.reasons]).toEqual([1, []]);
  });

  test.for([
    ["the pod recovers", fresh("a", "web-2", { since: LATER })],
    ["its successor is Ready on the release", fresh("c", "web-3", { createdAt: NOW + 4 * SECOND })],
  ])("is cleared when %s", ([, recovered]) => {
    const player = broken().sees([WEB_B, recovered]);
    expect([player.turn.wait?.waitingFor, player.record.evidence]).toEqual(["Soak", undefined]);
  });

  test("is noticed while a hook holds the turn", () => {
    const player = new SoakPlayer(WEB, "AfterUncordon", {
      hooks: { afterUncordon: [{ annotation: "example.com/ok" }] },
    });
    player.sees([WEB_B, fresh("a", "web-2", crashing)]).sees([], { owner: { isGone: true } });
    expect(player.record).toMatchObject({ phase: "AfterUncordon", evidence: [{ pod: "web-2" }] });
  });

  describe("before the reboot", () => {
    const drained = (successor) => {
      const player = new SoakPlayer(WEB, "AfterDrain");
      player.facts.status.need.targetVersion = "2";
      return player.sees([WEB_B, successor]);
    };

    test("aborts the turn, which keeps its slot whatever becomes of the workload", () => {
      const player = drained(fresh("c", "web-2", crashing)).sees([], { owner: { isGone: true } }, HOUR);
      expect(player.record).toMatchObject({
        phase: "Aborting",
        stalled: true,
        abort: { message: expect.stringContaining("web-2") },
      });
      expect(player.deeds).toEqual([]);
    });

    test.for([
      ["a slow start on the target version", fresh("c", "web-2", unready)],
      ["a crash on the old one", fresh("b", "web-2", crashing)],
    ])("is not %s", ([, successor]) => {
      expect(drained(successor).deeds).toEqual(["Reboot"]);
    });
  });
});

describe("a soak of five minutes", () => {
  const healthy = () => new SoakPlayer(WEB).sees([WEB_B, SUCCESSOR], {}, 0);
  const endsOnTime = (player, pods) =>
    player.sees(pods, player.world, NOW + 5 * MINUTE - player.now).last.isOver === true;

  test("is not restarted by a pod elsewhere that flaps", () => {
    const player = healthy().sees([on("b", "web-1", { ...unready, since: LATER }), SUCCESSOR]);
    expect(endsOnTime(player, [on("b", "web-1", { since: LATER }), SUCCESSOR])).toBe(true);
  });

  test("nor by an autoscaler that goes down and up again, however quickly", () => {
    const next = (life) => fresh("a", "web-3", { createdAt: NOW + 5 * SECOND, ...life });
    for (const player of [healthy().sees([WEB_B], scaled(1)), healthy()]) {
      player.sees([WEB_B, next(unready)], { owner: { generation: 3 } });
      expect(player.turn.wait?.waitingFor).toBe("Recovery");
      expect(endsOnTime(player, [WEB_B, next({ since: NOW + 9 * SECOND })])).toBe(true);
    }
  });

  test.for([{}, scaled(3)])("is restarted by its successor's flap", (world) => {
    const player = healthy().sees([WEB_B, fresh("b", "web-2", { ...unready, since: LATER })], world);
    expect(endsOnTime(player, [WEB_B, fresh("b", "web-2", { since: LATER + SECOND })])).toBe(false);
  });

  test("does not wait for what replaces a successor on a lost node", () => {
    const player = new SoakPlayer(WEB).sees([WEB_B, fresh("lost", "web-2", unready)], {}, 0);
    expect(endsOnTime(player, [WEB_B, fresh("", "web-3", { createdAt: LATER })])).toBe(true);
    expect(player.record.excused).toMatchObject([{ workload: "ReplicaSet shop/web", pods: ["web-0"], node: "lost" }]);
  });
});

test("a member that had just missed a probe is waited for, but cannot stall the turn", () => {
  const before = [on("a", "db-2", { ...unready, since: CORDONED_AT - SECOND }), ...PEERS];
  const starting = [...PEERS, fresh("a", "db-2", unready)];
  const player = new SoakPlayer(before).sees(starting);
  expect(player.turn.wait?.detail).toContain("db-2");
  expect(player.sees(starting, {}, MINUTE).reasons).toEqual(["AlreadyUnready"]);
  expect([player.turn.wait?.waitingFor, player.record.evidence]).toEqual(["Soak", undefined]);
});

test("an owner that cannot be read counts as gone only once pods have gone that the turn did not evict", () => {
  const unreadable = { uid: undefined, desired: undefined, selector: undefined, generation: undefined };
  const alone = () => new SoakPlayer([WEB_A], "Soaking", {}, unreadable);
  expect(alone().sees([], {}, HOUR).turn.wait?.stalled).toBe(true);
  expect(alone().sees([SUCCESSOR]).sees([]).reasons).toEqual(["NotWanted"]);
  expect(new SoakPlayer(WEB, "Soaking", {}, unreadable).sees([]).reasons).toEqual(["NotWanted"]);
});

test("a pod that came while the drain waited is no successor, and a surge's replacement is", () => {
  const early = on("b", "web-2", { createdAt: NOW - MINUTE });
  const owner = { name: "web", uid: "uid-web" };
  const detached = patched(
    WEB_A,
    detachPatch({ hash: "v1", replicaSet: owner, deployment: owner, turn: "turn-0", at: iso(NOW) }),
  );
  const player = new SoakPlayer(WEB, "Draining");
  player.facts.status.need.targetVersion = "2";
  player.sees([...WEB, early]).sees([detached, WEB_B, early, fresh("c", "web-3", crashing)]);
  expect(player.record).toMatchObject({ phase: "Aborting", evidence: [{ pod: "web-3" }] });
});

describe("rota.dev/min-soak", () => {
  const asking = [on("a", "web-0", { annotations: { [MIN_SOAK]: "7d" } })];
  const soaking = () =>
    new SoakPlayer(asking, "Soaking", { workloadRules: { maxSoak: "1h" } }).sees([SUCCESSOR], {}, 0);

  test("is cut to maxSoak", () => {
    const player = soaking().sees([SUCCESSOR], {}, HOUR - 1);
    expect(player.turn.phase).toBe("Soaking");
    expect(player.play({}, 1).last?.isOver).toBe(true);
  });

  test("ends with its workload", () => {
    expect(soaking().sees([], { owner: { isGone: true } }, 6 * MINUTE).record).toMatchObject({ soaked: true });
  });
});

test("a record with only names and counts waits for its successor, and keeps its min-soak", () => {
  const player = new SoakPlayer(WEB);
  const { apiVersion, kind, namespace, name, uid, ready, pods } = player.record.baseline.workloads[0];
  const workloads = [{ apiVersion, kind, namespace, name, uid, ready, pods }];
  player.turn = decode({ ...player.record, baseline: { workloads, residents: [], incarnations: [], minSoak: HOUR } });
  const peer = on("b", "web-1", { createdAt: CORDONED_AT - SECOND });
  expect(player.sees([peer, fresh("", "web-2")]).turn.wait?.detail).toContain("web-2");
  expect(player.sees([peer, SUCCESSOR]).turn.wait?.detail).toContain("for 1h");
  expect(player.sees([peer, SUCCESSOR], {}, HOUR).last?.isOver).toBe(true);
});

test("an abort waits for its successor, and lists nothing while other pods change", () => {
  const player = new SoakPlayer(WEB, "Aborting");
  for (let flap = 0; flap < 10; flap++) player.sees([on("b", "web-1", { since: NOW + flap }), fresh("", "web-2")]);
  expect([player.turn.wait?.waitingFor, player.effects.filter(({ kind }) => kind === "Read")]).toEqual([
    "Recovery",
    [],
  ]);
  expect(player.sees([on("b", "web-1", crashing), SUCCESSOR]).last?.isOver).toBe(true);
});

test("a pod that scaling down left in the successor's place is waited for until it is Ready (G4)", () => {
  const starting = fresh("b", "web-1", unready);
  const player = new SoakPlayer([WEB_A, starting]).sees([starting], scaled(1));
  expect([player.turn.wait?.detail, player.reasons]).toEqual([expect.stringMatching(/web-0 .* not been replaced/), []]);
  expect(player.sees([fresh("b", "web-1")]).reasons).toEqual(["NotWanted"]);
});
