import { describe, expect, test } from "vitest";
import { decode } from "../../agent/turn/record/codec.ts";
import { detachPatch } from "../../shared/marks/detached.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, patched } from "./drain-fixtures.ts";
import {
  badImage,
  CORDONED_AT,
  crashing,
  DB,
  fresh,
  LATER,
  LOGS,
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

const CRASHER = fresh("a", "web-2", crashing);
const broken = () => new SoakPlayer(WEB).sees([WEB_B, CRASHER], {}, MINUTE);

describe("evidence against the release", () => {
  test.for([
    ["a crash loop on this node", WEB, [WEB_B, CRASHER], 30 * SECOND],
    ["one on another with the target version", WEB, [WEB_B, fresh("c", "web-2", crashing)], 30 * SECOND],
    ["one of a pod that stayed", LOGS, [on("a", "logs-0", { ...crashing, since: NOW - HOUR })], 30 * SECOND],
    [
      "one of a later pod on this node",
      [...WEB, on("b", "web-9")],
      [WEB_B, SUCCESSOR, fresh("a", "web-3", { ...crashing, createdAt: LATER })],
      32 * SECOND,
    ],
    [
      "one of a new template that is Ready on the old version",
      WEB,
      [fresh("b", "web-3", { template: "v2" }), fresh("a", "web-2", badImage)],
      30 * SECOND,
    ],
    ["a pod that is not Ready for all of soak.timeout", DB, [PEERS[0], fresh("a", "db-2", unready)], 30 * MINUTE],
  ])("is %s once it has lasted, and holds the soak until then", ([, before, after, lasting]) => {
    const player = new SoakPlayer(before).sees(after, rolled, lasting - 1);
    expect(player.record).toMatchObject({ waitingFor: "Recovery", evidence: undefined });
    expect(player.sees(after, rolled, 1).facts.slot.turn.evidence).toMatchObject([{ pod: after.at(-1).metadata.name }]);
    expect(player.notices).toEqual([expect.stringMatching(/^FailsOnRelease/)]);
  });

  test("counts a node as on the release, however its version is spelled", () => {
    const nodes = { c: { version: "2+nightly-1" } };
    const player = new SoakPlayer(WEB).sees([WEB_B, fresh("c", "web-2", crashing)], { ...rolled, nodes }, MINUTE);
    expect(player.record.evidence).toMatchObject([{ pod: "web-2", node: "c" }]);
  });

  test("is not a crash beside a twin whose surge another node has just undone", () => {
    const labels = { "pod-template-hash": "v1" };
    const sibling = patched(WEB_B, { metadata: { labels } });
    const twin = patched(fresh("b", "web-2"), { metadata: { ownerReferences: null, labels } });
    const pods = [sibling, twin, fresh("c", "web-3", { ...crashing, createdAt: LATER })];
    expect(new SoakPlayer(WEB).sees(pods, {}, MINUTE).record.evidence).toBeUndefined();
  });

  test("is not cleared by a pod that flapped before the reboot, and still shows its old container", () => {
    const logs = (containerID: string, since: number) => {
      const pod = on("a", "logs-0", { since });
      const containerStatuses = [{ ...pod.status.containerStatuses[0], containerID }];
      return patched(pod, { status: { containerStatuses } });
    };
    const player = new SoakPlayer([logs("old", NOW - DAY)]).sees([logs("old", NOW - SECOND)]);
    expect(player.record.detail).toContain("is not Ready on this boot");
    expect(player.sees([logs("new", NOW)]).record.waitingFor).toBe("Soak");
  });

  test("says whether the workload wants a single replica, and leaves the node well", () => {
    expect(broken().record).toMatchObject({ well: true, evidence: [{ single: undefined }] });
    expect(new SoakPlayer([WEB_A]).sees([CRASHER], {}, MINUTE).record.evidence).toMatchObject([{ single: true }]);
  });

  const slow = on("a", "web-0", { since: NOW - DAY + 40 * MINUTE });
  const shaky = on("a", "web-0", { crashedRunAt: CORDONED_AT - MINUTE });
  test.for([
    ["an exit from the shutdown", LOGS, [on("a", "logs-0", { state: "Exited", since: NOW })], 10 * MINUTE],
    [
      "a back-off for an exit from before the boot",
      LOGS,
      [on("a", "logs-0", { ...crashing, crashedRunAt: NOW - DAY })],
      10 * MINUTE,
    ],
    [
      "a pod that was marked unready while the node was down",
      LOGS,
      [on("a", "logs-0", { ...unready, since: NOW - HOUR })],
      10 * MINUTE,
    ],
    ["a pod that drops out", LOGS, [fresh("a", "logs-0", { ...unready, since: NOW + MINUTE })], 10 * MINUTE],
    ["a start that was always slow", [slow], [fresh("a", "web-2", unready)], HOUR],
    ["an image that cannot be pulled", WEB, [WEB_B, fresh("a", "web-2", { state: "Pulling" })], HOUR],
    ["a Secret that has gone", WEB, [WEB_B, fresh("a", "web-2", { state: "Misconfigured" })], HOUR],
    ["a template that is Ready on the release elsewhere", DB, [...PEERS, fresh("a", "db-2", crashing)], HOUR],
    ["a DaemonSet that is", LOGS, [fresh("a", "logs-0", crashing)], HOUR, { elsewhere: [on("c", "logs-1")] }],
    ["a template that crashed here before the turn", [shaky, WEB_B], [WEB_B, CRASHER], HOUR],
    ["one that was failing elsewhere all along", WEB, [on("b", "web-1", crashing), CRASHER], HOUR],
    [
      "one that also fails on the old version",
      WEB,
      [WEB_B, CRASHER, fresh("b", "web-7", { ...crashing, createdAt: LATER })],
      HOUR,
    ],
  ])("is not %s, though the turn waits", ([, before, after, time, world = {}]) => {
    const player = new SoakPlayer(before).sees(after, world, MINUTE).sees(after, world, time);
    expect([player.record.waitingFor, player.record.evidence, player.notices]).toEqual(["Recovery", undefined, []]);
  });

  test("is not a successor that fails one probe, and that an autoscaler then removes", () => {
    const player = new SoakPlayer(WEB).sees([WEB_B, fresh("a", "web-2")], {}, MINUTE);
    player.sees([WEB_B, fresh("a", "web-2", { ...unready, since: player.now })]).sees([WEB_B], scaled(1));
    expect(player.play({}, 5 * MINUTE).record).toMatchObject({ soaked: true, evidence: undefined });
  });

  test("needs no version: a node that still needs its reboot lacks the update", () => {
    const play = (lacksUpdate: boolean) => {
      const player = new SoakPlayer(WEB);
      player.turn = { ...player.turn, targetVersion: undefined };
      return player.sees([WEB_B, CRASHER], { nodes: { b: { lacksUpdate } } }, MINUTE).record.evidence?.length;
    };
    expect([play(true), play(false)]).toEqual([1, undefined]);
  });

  test.for([
    [NOW - MINUTE, 1],
    [NOW - DAY, undefined],
  ])(
    "with no version, counts on another node only if that was updated since this need arose: %i",
    ([updatedAt, count]) => {
      const player = new SoakPlayer(WEB);
      const since = iso(NOW - HOUR);
      player.turn = { ...player.turn, targetVersion: undefined, update: { since, changedAt: since } };
      const nodes = { b: { lacksUpdate: true }, c: { lacksUpdate: false, updatedAt } };
      const { evidence } = player.sees([WEB_B, fresh("c", "web-2", crashing)], { nodes }, MINUTE).record;
      expect(evidence?.length).toBe(count);
    },
  );

  test.for([
    ["deleting the workload", [], { owner: { isGone: true } }],
    ["scaling it down", [WEB_B], scaled(1)],
    ["a bad image", [fresh("a", "web-3", badImage), fresh("b", "web-4", badImage)], rolled],
    ["moving the pod to the old version", [WEB_B, fresh("b", "web-3", { createdAt: LATER })], {}],
    ["a quota", [WEB_B], refused("exceeded quota")],
    ["a flap elsewhere", [on("b", "web-1", { ...unready, since: NOW + MINUTE + HOUR }), CRASHER], {}],
    ["a crash on a lost node", [on("lost", "web-1", { ...crashing, since: NOW }), CRASHER], {}],
    ["a moment of being Ready", [WEB_B, fresh("a", "web-2", { since: NOW + HOUR })], {}],
  ])("outlasts a restart and %s", ([, after, world]) => {
    const player = broken();
    player.turn = decode(JSON.parse(JSON.stringify(player.record)));
    const { record } = player.sees(after, world, HOUR);
    expect(record).toMatchObject({ stalled: true, evidence: [{ pod: "web-2" }] });
    expect(record.detail).toMatch(/web-2 .* Ready without 2/);
  });

  const recovery = { createdAt: NOW + MINUTE };
  test.for([
    ["the pod", fresh("a", "web-2", { since: NOW + MINUTE })],
    ["its successor", fresh("c", "web-3", recovery)],
    ["a mended template", fresh("a", "web-3", { ...recovery, template: "v2" })],
  ])("lapses once %s has been Ready on the release for soak.minDuration", ([, recovered]) => {
    const player = broken().sees([WEB_B, recovered], {}, 0);
    expect(player.play({}, 5 * MINUTE - 1).record.evidence).toHaveLength(1);
    expect(player.play({}, 1).record).toMatchObject({ soaked: true, evidence: undefined });
  });

  test("lapses once the template fails without the release too", () => {
    const player = broken().sees([on("b", "web-1", { ...crashing, since: LATER }), CRASHER]);
    expect(player.record).toMatchObject({ waitingFor: "Soak", evidence: undefined });
  });

  test("is noticed while a hook holds the turn", () => {
    const hooks = { afterUncordon: [{ annotation: "example.com/ok" }] };
    const player = new SoakPlayer(WEB, "AfterUncordon", { hooks }).sees([WEB_B, CRASHER], {}, MINUTE);
    player.sees([], { owner: { isGone: true } });
    expect(player.record).toMatchObject({ phase: "AfterUncordon", evidence: [{ pod: "web-2" }] });
  });
});

describe("before the reboot", () => {
  const playerIn = (phase) => {
    const player = new SoakPlayer(WEB, phase);
    player.facts.status.need.targetVersion = "2";
    return player;
  };
  const drained = (successor) => playerIn("AfterDrain").sees([WEB_B, successor]);

  test("evidence aborts the turn, which keeps its slot whatever becomes of the workload", () => {
    const player = drained(fresh("c", "web-2", crashing)).play({}, 30 * SECOND);
    const { record } = player.sees([], { owner: { isGone: true } }, HOUR);
    expect(record).toMatchObject({ phase: "Aborting", stalled: true, evidence: [{ pod: "web-2" }] });
    expect([record.abort.message, player.deeds]).toEqual([expect.stringContaining("web-2"), []]);
  });

  test.for([
    ["a slow start on the target version", fresh("c", "web-2", unready)],
    ["a crash on the old one", fresh("b", "web-2", crashing)],
  ])("%s does not hold it up", ([, successor]) => {
    expect(drained(successor).deeds).toEqual(["Reboot"]);
  });

  test("a pod that crashed while its twin ran gets to try without it", () => {
    const player = drained(fresh("c", "web-2", { ...crashing, crashedRunAt: NOW - SECOND })).play({}, 4 * MINUTE);
    expect([player.record.waitingFor, player.record.evidence, player.deeds]).toEqual(["Recovery", undefined, []]);
    expect(player.sees([WEB_B, fresh("c", "web-2")]).deeds).toEqual(["Reboot"]);
  });

  const owner = { name: "web", uid: "uid-web" };
  const surge = { hash: "v1", replicaSet: owner, deployment: owner, turn: "turn-0", at: iso(NOW) };
  const twin = patched(WEB_A, detachPatch(surge));

  test("a crash beside a twin is no evidence", () => {
    const player = playerIn("Draining").sees([twin, WEB_B, fresh("c", "web-3", crashing)], {}, MINUTE);
    expect([player.record.evidence, player.notices]).toEqual([undefined, []]);
  });

  const next = on("a", "web-8");
  test.for([
    ["waits for its step", next, undefined, [{ pod: "web-2" }]],
    ["is still stopping", patched(next, { metadata: { deletionTimestamp: iso(NOW + HOUR) } }), undefined, undefined],
    ["was surged", next, [{ uid: next.metadata.uid, pod: "web-8", deployment: "web", at: iso(NOW) }], undefined],
  ])("after an abort, a replacement's crash is evidence only if the pod left here is no twin: it %s", (row) => {
    const [, left, surges, evidence] = row;
    const player = new SoakPlayer([...WEB, next], "Aborting");
    player.turn = { ...player.turn, drain: { ...player.turn.drain, surges } };
    const pods = [left, WEB_B, fresh("c", "web-2", crashing)];
    expect(
      player
        .sees(pods)
        .sees(pods, {}, MINUTE)
        .record.evidence?.map(({ pod }) => ({ pod })),
    ).toEqual(evidence);
  });

  test("a pod that came while the drain waited is no successor, and a surge's replacement is", () => {
    const early = on("b", "web-2", { createdAt: NOW - MINUTE });
    const player = playerIn("Draining").sees([...WEB, early]);
    player.sees([WEB_B, early, fresh("c", "web-3", crashing)]).play({}, MINUTE);
    expect(player.record).toMatchObject({ phase: "Aborting", evidence: [{ pod: "web-3" }] });
  });
});

test("a pod's wait for a node does not count as time for which it failed there", () => {
  const bound = { type: "PodScheduled", status: "True", lastTransitionTime: iso(NOW + HOUR) };
  const late = { ...fresh("a", "db-2"), status: { phase: "Pending", conditions: [bound] } };
  const player = new SoakPlayer(DB).sees([PEERS[0], fresh("", "db-2")], rolled, HOUR);
  expect(player.sees([PEERS[0], late], rolled, SECOND).record.evidence).toBeUndefined();
  expect(player.sees([PEERS[0], late], rolled, HOUR).record.evidence).toHaveLength(1);
});
