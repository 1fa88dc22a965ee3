import { describe, expect, test } from "vitest";
import { observed } from "../../agent/facts/need.ts";
import { expectsNewVersion } from "../../agent/facts/staged.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { isStaged } from "../../shared/api/turn.ts";

const idle = (more = {}) => ({ source: "update-engine", state: "NotNeeded", ...more });
const staged = (version, more = {}) =>
  idle({ state: "Needed", version, partition: { version, sentinelAt: 10 }, ...more });
const sentinel = (touchedAt) => ({ source: "sentinel", state: "Needed", touchedAt });

/** The status after an agent has seen each of these in turn. It keeps nothing but the status, so it may restart. */
function after(sights, start: NodeRebootStatus = {}): NodeRebootStatus {
  return sights.reduce((status, { readings = [], request = false, zincatiWaits = false, now = 1e12, ...boot }) => {
    const next = observed(status, {
      node: { metadata: { name: "a", annotations: request ? { "rota.dev/reboot-requested": "now" } : {} } } as never,
      boot: { id: "first", uptime: 1000, version: "1", ...boot },
      readings,
      zincatiWaits,
      fluoRequest: false,
      agent: { agentVersion: "0", agentStartedAt: "2026-06-01T12:00:00.000Z" },
      now,
    });
    return JSON.parse(JSON.stringify(next));
  }, start);
}
const flatcar = (...readings) =>
  after([...readings.map((one) => ({ readings: [one] })), { readings: readings.slice(-1), request: true }]);

describe("on Flatcar, a request would boot", () => {
  test.for([
    ["nothing, if nothing was staged", [idle()], false, undefined],
    ["an update that was reset", [staged("2"), idle()], true, "2"],
    ["it while update_engine is away", [staged("2"), idle(), idle({ state: "Unreadable" })], true, "2"],
    ["one that only the disk tells of", [idle({ partition: { version: "2" } }), idle()], true, "2"],
    ["one of unknown version", [staged(undefined), idle()], true, undefined],
    ["one whose version update_engine has forgotten", [staged("2"), staged(undefined)], true, "2"],
    ["an unknown one, if another was staged after a reset", [staged("2"), idle(), staged(undefined)], true, undefined],
    ["nothing, once it is unstaged", [staged("2"), idle({ unstagedAt: 20 })], false, undefined],
    [
      "a later one, though an earlier one was unstaged",
      [staged("3", { unstagedAt: 20 }), idle({ unstagedAt: 20 })],
      true,
      "3",
    ],
    [
      "nothing, once that is unstaged too",
      [staged("3", { unstagedAt: 20 }), idle({ unstagedAt: 30 })],
      false,
      undefined,
    ],
  ] as const)("%s", ([, readings, isUpdate, version]) => {
    const { need } = flatcar(...readings);
    expect([isStaged(need), need?.targetVersion]).toEqual([isUpdate, version]);
  });

  test("nothing after the next boot", () => {
    expect(after([{ readings: [staged("2")] }, { readings: [idle()], id: "second" }]).host?.partition).toBeUndefined();
  });

  test("what an earlier release saw staged", () => {
    const { host, need } = after([{ readings: [staged("2")] }]);
    const stored = nodeRebootOf({
      metadata: {},
      status: { need, host: host && { ...host, partition: undefined } },
    }).status;
    expect(after([{ readings: [idle()], request: true }], stored).need?.targetVersion).toBe("2");
  });
});

test("only an update that was not reset can count as rolled back", () => {
  expect([flatcar(staged("2")), flatcar(staged("2"), idle())].map(expectsNewVersion)).toEqual([true, false]);
});

test("the sentinel that a staging leaves asks for nothing, and one touched since does", () => {
  const sourcesAfter = (...sights) => after(sights.map((readings) => ({ readings }))).need?.sources;
  const staging = [staged("2"), sentinel(10)];
  expect(sourcesAfter(staging)).toEqual(["update-engine"]);
  expect(sourcesAfter(staging, [idle(), sentinel(10)])).toBeUndefined();
  expect(sourcesAfter(staging, [idle(), sentinel(15)])).toEqual(["sentinel"]);
  const touchedWhileStaged = [staged("2", { partition: { sentinelAt: 15 } }), sentinel(15)];
  expect(sourcesAfter(staging, touchedWhileStaged, [idle(), sentinel(15)])).toEqual(["sentinel"]);
});

test("an update arises when it is first seen, and changes with each write to its sentinel", () => {
  const sights = [[], [sentinel(5)], [sentinel(5)], [sentinel(7)], [{ source: "sentinel", state: "Unreadable" }]].map(
    (readings, index) => ({ readings, request: true, now: 1e12 + index }),
  );
  const times = sights.map((_, index) => {
    const update = after(sights.slice(0, index + 1)).need?.update;
    return update && [update.since, update.changedAt].map((time) => Date.parse(time) - 1e12).join();
  });
  expect(times).toEqual([undefined, "1,1", "1,1", "1,3", "1,3"]);
});

describe("on an ostree host, the target is", () => {
  const [locked, unlocked] = [true, false].map((isLocked) => ({ version: "2", isLocked }));
  const zincati = (deployment) => ({ zincatiWaits: true, deployment });
  const request = (deployment) => ({ request: true, deployment });
  test.for([
    ["what Zincati has staged", [zincati(locked)], "2"],
    ["still that while rpm-ostree is away", [zincati(locked), zincati("Unreadable")], "2"],
    ["unknown if rpm-ostree never answered", [zincati("Unreadable")], undefined],
    ["not a locked deployment, which a request would discard", [request(locked)], undefined],
    ["nor is it once Zincati has given up", [zincati(locked), request("Unreadable")], undefined],
    ["an unlocked one", [request(unlocked), request("Unreadable")], "2"],
    ["what bootc has staged", [{ readings: [sentinel(1)], deployment: unlocked }], "2"],
    ["not the running version with other packages", [request({ version: "1", isLocked: false })], undefined],
  ] as const)("%s", ([, sights, version]) => {
    expect(after(sights).need?.targetVersion).toBe(version);
  });
});

test("reboots for maxUptime do not count as uncleared, though a source cannot be read", () => {
  const start = { unclearedReboots: 3, assignment: { policy: "default", maxUptime: "1s" } };
  const status = after([{ readings: [idle({ state: "Unreadable" })] }], start);
  expect([status.need?.sources, status.unclearedReboots]).toEqual([["max-uptime"], undefined]);
});
