import { describe, expect, test } from "vitest";
import { turnNotices } from "../../agent/turn/notices.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { renderHistory } from "../../cli/history/render.ts";
import { historyReport, parseSince } from "../../cli/history/report.ts";
import { renderStatus } from "../../cli/status/render.ts";
import { statusReport } from "../../cli/status/report.ts";
import { withPause } from "../../cli/write/pause.ts";
import { NewsDesk } from "../../coordinator/notifications/news.ts";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { reasonsToStore } from "../../coordinator/status/node-status.ts";
import { steeringNotices, waitingNotices } from "../../coordinator/status/people-notices.ts";
import { attributed, attributionOf, staleAttributions } from "../../shared/api/attribution.ts";
import { HOLD } from "../../shared/api/names.ts";
import { iso } from "../../shared/time/clock.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, node, turnIn } from "./drain-fixtures.ts";
import { numbered, World } from "./snapshots.ts";

const PIPE = { width: Infinity, height: Infinity, colour: false, wide: false };
const heldBy = (at: number) => attributed(HOLD, { value: "disk", who: { by: "on-call", reason: "disk", at: iso(at) } });

test("a name counts only for the value that it was recorded with", () => {
  const annotations = heldBy(NOW);
  expect(attributionOf(annotations, HOLD)).toMatchObject({ by: "on-call" });
  expect(attributionOf({ ...annotations, [HOLD]: "edited with kubectl" }, HOLD)).toBeUndefined();
  expect(attributionOf({ [HOLD]: "disk", [`${HOLD}-by`]: '{"by":7}' }, HOLD)).toBeUndefined();
});

test("cleanup removes a name once its annotation is gone, and not before (G5)", () => {
  const { [HOLD]: _, ...left } = heldBy(NOW);
  expect(staleAttributions(left)).toEqual({ [`${HOLD}-by`]: null });
  expect(
    [heldBy(NOW), { [HOLD]: "set with kubectl" }, undefined].flatMap((each) => staleAttributions(each) ?? []),
  ).toEqual([]);
});

test("pausing again puts nobody's reason down to someone else", () => {
  const paused = withPause(new World([]).state, { by: "on-call", reason: "incident" }, NOW);
  const again = (reason?: string) => withPause(paused, { by: "sre", reason }, NOW + HOUR).pauses;
  expect(again()).toEqual([{ by: "on-call", reason: "incident", since: iso(NOW) }]);
  expect(again("upgrade")).toEqual([{ by: "sre", reason: "upgrade", since: iso(NOW) }]);
});

test("status says that --cancel --all takes back more than the override that it lists", () => {
  const world = new World(numbered(5));
  const override = { nodes: numbered(4), ignore: ["windows"], until: iso(world.now + HOUR) };
  world.state = { ...world.state, overrides: [override] };
  const report = statusReport(world.snapshot(), { namespace: "", leader: "someone" }, world.now);
  expect(renderStatus(report, PIPE).join()).toContain("every override and request, run: rota request --cancel --all");
});

test("one command over many nodes is one notification and an Event on each, also across a change of leader", () => {
  const world = new World(["a", "b"]);
  const first = new NewsDesk(world.now);
  first.take(world.round());
  world.advance("1s");
  for (const name of ["a", "b"]) world.setNode(name, { annotations: heldBy(world.now) });
  world.state = { ...world.state, pauses: [{ since: iso(world.now), by: "on-call", reason: "incident" }] };

  expect(first.take(world.round())).toMatchObject([
    { event: "Held", message: "a, b were held by on-call: disk.", by: "on-call", reason: "disk" },
    { event: "Paused", message: "Rota was paused by on-call: incident." },
  ]);
  expect(new NewsDesk(world.now, first.told).take(world.round())).toEqual([]);
  const events = () => steeringNotices(world.round()).map(({ reason, object }) => `${reason} ${object.name}`);
  expect(events()).toEqual(["Held a", "Held b", "Paused default"]);
  world.advance("1h");
  expect(events()).toEqual([]);
});

test("a workload hears once that it keeps nodes waiting, and not while they wait anyway", () => {
  const world = new World(["a", "b"]);
  world.addPod("backup", "a", { annotations: { [HOLD]: "nightly" } });
  world.request();
  expect(waitingNotices(world.round())).toMatchObject([
    {
      reason: "DelaysReboot",
      resource: { kind: "ReplicaSet" },
      object: { name: "backup" },
      message: expect.stringContaining("nightly"),
    },
  ]);
  world.state = { ...world.state, pauses: [{ since: iso(world.now) }] };
  expect(waitingNotices(world.round())).toEqual([]);
});

test("a drain tells each workload once, and a pod of none by itself", () => {
  const web = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web", uid: "web", ready: 2 };
  const targets = ["web-0", "web-1", "report"].map((name) => ({ uid: name, name: `shop/${name}` }));
  const turn = {
    ...turnIn("Draining"),
    baseline: { workloads: [{ ...web, pods: ["web-0", "web-1"] }] },
    drain: { targets },
  };
  expect(turnNotices(turn, node()).slice(1)).toMatchObject([
    { reason: "Displaced", object: { name: "web" }, message: expect.stringContaining("web-0, web-1 have to leave") },
    { reason: "Displaced", resource: { kind: "Pod" }, object: { namespace: "shop", name: "report" } },
  ]);
});

test("the estimate in status agrees with the plan during an override, and after one that ends too soon", () => {
  for (const span of [6 * HOUR, 15 * MINUTE]) {
    const world = new World(numbered(4), { windows: [{ start: "12:00", duration: "5m" }] });
    world.request();
    world.grant();
    world.advance("10m");
    world.finish();
    const override = { nodes: numbered(4), ignore: ["windows"], until: iso(world.now + span) };
    world.state = { ...world.state, overrides: [override] };
    for (const [name, blockers] of world.plan().waiting)
      world.report(name, { waitReasons: reasonsToStore(blockers, [], world.now) });

    const [policy] = statusReport(world.snapshot(), { namespace: "", leader: "someone" }, world.now).policies;
    expect(policy?.estimatedFinish).toBe(forecast(world.snapshot(), world.now).waves.at(-1)?.end);
  }
});

describe("history", () => {
  const timeline = [
    { phase: "Draining", at: iso(NOW) },
    { phase: "Rebooting", at: iso(NOW + 40 * SECOND) },
  ];
  const turn = {
    ...turnIn("Rebooting"),
    timeline,
    outcome: "Released",
    fromVersion: "1",
    requestedBy: "on-call",
    reason: "kernel fix",
  };
  const release = { of: turn.id, node: "a", by: "sre", reason: "it is dead", at: iso(NOW) };

  test("keeps ten turns a node", () => {
    let status = {};
    for (let count = 1; count <= 11; count++) status = closed(status, { ...turn, id: String(count) }, NOW + count);
    expect(status.history.map(({ id }) => Number(id))).toEqual([11, 10, 9, 8, 7, 6, 5, 4, 3, 2]);
  });

  test("says who asked, how long each phase took, and who released it", () => {
    const reboots = [
      { metadata: { name: "a" }, status: closed({}, turn, NOW + 2 * MINUTE, release) },
      { metadata: { name: "b" }, status: closed({}, turn, NOW + MINUTE, { ...release, of: "another turn" }) },
    ];
    expect(historyReport(reboots, 0).turns.map(({ node, release }) => [node, release?.by])).toEqual([
      ["a", "sre"],
      ["b", undefined],
    ]);
    expect(renderHistory(historyReport(reboots, NOW + 90 * SECOND), PIPE)).toEqual([
      "ENDED (UTC)           NODE  OUTCOME   TOOK  VERSION",
      "Wed 2030-01-02 12:02  a     Released  2m    1",
      "  Requested by on-call: kernel fix.",
      "  Draining 40s, Rebooting 1m20s",
      "  Released by sre: it is dead.",
    ]);
  });

  test.for([
    ["12h", NOW - 12 * HOUR],
    ["2030-01-02", NOW - 12 * HOUR],
    ["2030-01-02 11:00", NOW - HOUR],
    ["2030-01-02T12:00:00+01:00", NOW - HOUR],
  ] as const)("--since %s", ([text, time]) => {
    expect(parseSince(text)(NOW)).toBe(time);
  });

  test.for(["yesterday", "12", "02/01/2030", "2030-13-01"])(
    "--since %s is refused, with the forms that work",
    (text) => {
      expect(() => parseSince(text)).toThrow(/neither a duration nor a time. Write one such as 12h/);
    },
  );
});
