import { describe, expect, test } from "vitest";
import { decode } from "../../agent/turn/record/codec.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW } from "./drain-fixtures.ts";
import {
  badImage,
  CORDONED_AT,
  crashing,
  DB,
  fresh,
  LATER,
  offering,
  on,
  PEERS,
  refused,
  rolled,
  SoakPlayer,
  SUCCESSOR,
  scaled,
  unready,
  WEB,
  WEB_A,
  WEB_B,
} from "./soak-fixtures.ts";

const unreachable = (host: string) => `failed calling webhook "x": Post "https://${host}:443/": connection refused`;
const refusalAt = (at: number) => ({ answers: { Refusal: { message: "exceeded quota", at } } });
const later = { createdAt: LATER };
const barred = { lacks: "node(s) had untolerated taint" };
const STUCK = on("a", "web-5", badImage);
const DOWN_B = on("b", "web-1", crashing);

describe("the workloads are back (G10)", () => {
  test.for([
    ["with the successor Ready", WEB, [WEB_B, SUCCESSOR], {}],
    ["while a pod elsewhere is down", WEB, [DOWN_B, SUCCESSOR], {}],
    ["while a pod on an updated node is down", [WEB_A, on("c", "web-1")], [on("c", "web-1", crashing), SUCCESSOR], {}],
    ["while an autoscaler's pod has no room", WEB, [WEB_B, SUCCESSOR, fresh("", "web-3", later)], {}],
    ["while a bad image fails here", WEB, [WEB_B, SUCCESSOR, fresh("a", "web-3", { ...badImage, ...later })], rolled],
    ["if another turn's successor got this node", WEB, [fresh("", "web-2"), fresh("a", "web-3", later)], {}],
    ["if a pod elsewhere has recovered in its place", [WEB_A, on("b", "web-1", unready)], [WEB_B], {}],
    ["if a later pod is Ready in its place", WEB, [WEB_B, fresh("", "web-2"), fresh("b", "web-3", later)], scaled(3)],
    ["if the owner is gone", WEB, [], { owner: { isGone: true } }],
    ["if it is smaller", WEB, [WEB_B], scaled(1)],
    ["if it has another selector", WEB, [], { owner: { uid: "new", selector: "other" } }],
    ["if the member's ordinal is not wanted", DB, PEERS, scaled(2)],
    [
      "beside a rollout that was stuck",
      [...WEB, STUCK],
      [WEB_B, fresh("a", "web-6", badImage), fresh("b", "web-2", later)],
      {},
    ],
    [
      "also while a pod elsewhere is down",
      [...WEB, STUCK],
      [DOWN_B, fresh("a", "web-6", badImage), fresh("b", "web-2", later)],
      {},
    ],
    [
      "if the stuck template has taken the pod's place",
      [...WEB, STUCK],
      [WEB_B, fresh("a", "web-6", badImage)],
      {},
      "BrokenBefore",
    ],
    ["if it is smaller, and what is left crashes", WEB, [DOWN_B], scaled(1), "BrokenElsewhere"],
    ["if a new template fails everywhere", DB, [...PEERS, fresh("a", "db-2", badImage)], rolled, "BrokenElsewhere"],
    ["if a quota refuses the successor", WEB, [WEB_B], refused("exceeded quota"), "BrokenElsewhere"],
    ["or a member", DB, PEERS, refusalAt(NOW), "BrokenElsewhere"],
    [
      "if others' webhook is down",
      WEB,
      [WEB_B],
      refused(unreachable("hook.infra.svc"), { app: "web" }),
      "BrokenElsewhere",
    ],
    ["also in this namespace", WEB, [WEB_B], refused(unreachable("hook.shop.svc"), { app: "hook" }), "BrokenElsewhere"],
    ["if the successor's node is lost", WEB, [WEB_B, fresh("lost", "web-2", unready)], {}, "BrokenElsewhere"],
    [
      "if the template fails on the old version too",
      WEB,
      [on("b", "web-1", { ...crashing, since: NOW }), fresh("a", "web-2", crashing)],
      {},
      "BrokenElsewhere",
    ],
    ["if the successor has no room even now", WEB, [WEB_B, fresh("", "web-2")], {}, "NoRoom"],
  ])("%s", ([, before, after, world, reason]) => {
    const player = new SoakPlayer(before).sees(after, world, MINUTE).sees(after);
    expect(player.reasons).toEqual(reason ? [reason] : []);
    expect(player.notices).toEqual(reason ? [`SoakExcused ${before[0].metadata.ownerReferences[0].name}`] : []);
    const { soaked, well, evidence } = player.sees(after, world, 5 * MINUTE).record;
    expect([soaked, well, evidence]).toEqual([true, true, undefined]);
  });
});

describe("the soak stalls beside a well node, blames nothing, and says for what (G4, G7)", () => {
  const recent = on("b", "web-1", { createdAt: CORDONED_AT });
  const unplaced = on("", "web-1", { createdAt: CORDONED_AT });
  const spare = on("b", "web-5", badImage);
  const pinned = fresh("", "web-2", { spec: { nodeSelector: { gpu: "yes" } } });
  test.for([
    ["a successor that no node admits", WEB, [WEB_B, fresh("", "web-2", barred)], {}, /shop\/web-2 .* Pending.*taint/],
    ["one that lacks room, and that this node no longer admits", WEB, [WEB_B, pinned], {}, /web-2 .*Insufficient cpu/],
    [
      "one that crashes on an old node",
      WEB,
      [WEB_B, fresh("b", "web-2", crashing)],
      {},
      /web-2 .* node b.*CrashLoopBackOff/,
    ],
    [
      "two that crash there, which do not excuse each other",
      [WEB_A, on("a", "web-1")],
      [fresh("b", "web-2", crashing), fresh("b", "web-3", crashing)],
      {},
      /web-2 .* node b.*CrashLoopBackOff/,
    ],
    [
      "though scaling down left a pod with no room",
      [WEB_A, unplaced],
      [unplaced],
      scaled(1),
      /web-0 .* not been replaced/,
    ],
    ["though a pod came just before the cordon", [WEB_A, recent], [recent], {}, /web-0 .* not been replaced/],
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
    ["though a stuck rollout has a pod to spare", [...WEB, spare], [WEB_B, spare], { owner: { desired: 2 } }, /web-0/],
    [
      "though another node is lost",
      [WEB_A, on("lost", "web-1")],
      [on("lost", "web-1", unready), fresh("", "web-2", barred)],
      {},
      /web-2/,
    ],
    ["a bad template that the eviction set loose", DB, [...PEERS, fresh("a", "db-2", badImage)], {}, /db-2/],
    [
      "a new template that is Ready elsewhere",
      WEB,
      [fresh("", "web-2", { ...barred, template: "v2" }), fresh("b", "web-3", { template: "v2", ...later })],
      rolled,
      /web-2/,
    ],
    ["a refusal that a later pod has outdated", DB, [PEERS[0], fresh("c", "db-1", later)], refusalAt(NOW), /db-2/],
    ["a refusal from before the turn", DB, PEERS, refusalAt(NOW - HOUR), /db-2/],
    [
      "a webhook that the turn displaced",
      WEB,
      [WEB_B],
      refused(unreachable("web.shop.svc"), { app: "web" }),
      /failed calling webhook/,
    ],
    ["one that it may have", WEB, [WEB_B], refused(unreachable("hooks.example.com")), /failed calling webhook/],
  ])("%s", ([, before, after, world, detail]) => {
    const player = new SoakPlayer(before).sees(after, world).sees(after, world, HOUR);
    expect(player.record).toMatchObject({ stalled: true, well: true, detail: expect.stringMatching(detail) });
    expect([player.reasons, player.record.evidence]).toEqual([[], undefined]);
  });
});

test("a lack of room is not accepted before the scheduler has tried again, or beside a node that has shrunk", () => {
  const pending = [WEB_B, fresh("", "web-2")];
  const player = new SoakPlayer(WEB).sees(pending);
  expect(player.record).toMatchObject({ waitingFor: "Recovery", excused: undefined });
  expect(player.play({ node: offering({ cpu: "4" }) }, HOUR).record).toMatchObject({
    stalled: true,
    excused: undefined,
  });
});

test("a template that was only starting when the turn began gets its time, before it counts as broken (G4)", () => {
  const starting = { ...unready, template: "v2" };
  const player = new SoakPlayer([...WEB, on("b", "web-5", starting)]);
  const after = [WEB_B, fresh("a", "web-6", starting)];
  expect(player.sees(after).turn.wait?.detail).toContain("web-6");
  expect(player.sees(after, {}, MINUTE).reasons).toEqual(["BrokenBefore"]);
});

test("a member that had just missed a probe is waited for, but cannot stall the turn", () => {
  const before = [on("a", "db-2", { ...unready, since: CORDONED_AT - SECOND }), ...PEERS];
  const starting = [...PEERS, fresh("a", "db-2", unready)];
  const player = new SoakPlayer(before).sees(starting);
  expect(player.turn.wait?.detail).toContain("db-2");
  expect(player.sees(starting, {}, MINUTE).reasons).toEqual(["BrokenBefore"]);
  expect([player.turn.wait?.waitingFor, player.record.evidence]).toEqual(["Soak", undefined]);
});

test("an owner that cannot be read counts as gone only once pods have gone that the turn did not evict", () => {
  const unreadable = { uid: undefined, desired: undefined, selector: undefined, generation: undefined };
  const alone = () => new SoakPlayer([WEB_A], "Soaking", {}, unreadable);
  expect(alone().sees([], {}, HOUR).turn.wait?.stalled).toBe(true);
  expect(alone().sees([SUCCESSOR]).sees([]).record.waitingFor).toBe("Soak");
  expect(new SoakPlayer(WEB, "Soaking", {}, unreadable).sees([]).record.waitingFor).toBe("Soak");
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
  for (let flap = 0; flap < 10; flap++)
    player.sees([on("b", "web-1", { since: NOW + flap }), fresh("", "web-2", barred)]);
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
  expect(player.sees([fresh("b", "web-1")]).record.waitingFor).toBe("Soak");
});

test("a pod of a new template that is only starting is waited for (G4)", () => {
  const starting = fresh("b", "web-2", { ...unready, template: "v2" });
  const player = new SoakPlayer(WEB).sees([WEB_B, starting], rolled);
  expect(player.record).toMatchObject({ waitingFor: "Recovery", detail: expect.stringMatching(/web-2/) });
  expect(player.reasons).toEqual([]);
});

test("so is one that has only just got a node, however long it had none (G4)", () => {
  const player = new SoakPlayer(WEB, "Soaking", { soak: { timeout: "2m" } });
  player.sees([WEB_B, fresh("", "web-2", { ...barred, template: "v2" })], rolled, 2 * MINUTE);
  expect(player.reasons).toEqual(["BrokenElsewhere"]);
  player.sees([WEB_B, fresh("b", "web-2", { ...unready, template: "v2", since: player.now })]);
  expect([player.record.waitingFor, player.reasons]).toEqual(["Recovery", []]);
});

test("a successor that the scheduler has yet to see is waited for, though its twin fails elsewhere (G4)", () => {
  const player = new SoakPlayer(WEB).sees([on("b", "web-1", { ...crashing, since: NOW }), fresh("", "web-2", barred)]);
  expect([player.record.waitingFor, player.reasons]).toEqual(["Recovery", []]);
});
