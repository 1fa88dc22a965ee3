import { expect, test } from "vitest";
import { stamp } from "../../shared/rules/schedule.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, SECOND } from "../../shared/time/duration.ts";
import { simulate } from "../rig/simulate.ts";
import { sleep } from "../rig/wait.ts";

const GO = "example.com/go";
/** Long enough for a busy machine to act on a new policy. */
const LEAD_TIME = 10_000;

const wholeSecond = (time: number) => Math.ceil(time / SECOND) * SECOND;
const daily = (start: number, end: number) => ({ start: iso(start).slice(11, 19), duration: `${end - start}ms` });

test("old boots wait for their window and go when it opens, and a young one does not (G3)", async (t) => {
  const nodes = { a: { uptime: 31 * DAY }, b: { uptime: 31 * DAY }, young: { uptime: DAY } };
  const cluster = await simulate(t, { nodes, policy: null });
  const opening = wholeSecond(Date.now() + LEAD_TIME);

  await cluster.setPolicy({ maxUptime: "30d", windows: [daily(opening, opening + HOUR)] });
  expect((await cluster.untilWaiting("a", "OutsideWindow")).message).toContain(stamp(opening));
  await expect.poll(() => cluster.kubectl("get", "rebootpolicies")).toContain(`True    ${stamp(opening)}`);
  await cluster.untilRolledOut("a", "b");

  expect(cluster.rebootOrder().sort()).toEqual(["a", "b"]);
  for (const name of ["a", "b"]) {
    expect(cluster.host(name).reboots).toMatchObject([{ slotHolders: [name] }]);
    expect(Date.parse(cluster.status(name).history?.[0]?.timeline[0]?.at ?? "")).toBeGreaterThanOrEqual(opening);
  }
});

test("a hook that answers after the window has closed leads to no reboot, unless the policy says Finish (G3)", async (t) => {
  const cluster = await simulate(t, { nodes: { abort: {}, finish: { labels: { pool: "finish" } } }, policy: null });
  await cluster.requestReboot("abort");
  await cluster.requestReboot("finish");
  const closing = Date.now() + LEAD_TIME;
  const spec = { windows: [daily(wholeSecond(closing - HOUR), closing)], hooks: { afterDrain: [{ annotation: GO }] } };
  const nodeSelector = { matchLabels: { pool: "finish" } };
  await cluster.setPolicy({ ...spec, priority: 1, nodeSelector, windowOverrunPolicy: "Finish" }, "finish");
  await cluster.setPolicy(spec);
  for (const { name } of cluster.hosts) await cluster.untilAsked(name, "AfterDrain");

  await sleep(Math.max(closing - Date.now(), 0) + 100);
  for (const { name } of cluster.hosts) await cluster.annotate(name, { [GO]: "true" });

  const message = expect.stringContaining("no open window");
  expect(await cluster.untilTurnEnds("abort")).toMatchObject({ outcome: "Aborted", message });
  await cluster.untilWaiting("abort", "OutsideWindow");
  await cluster.untilRolledOut("finish");
  expect(cluster.rebootOrder()).toEqual(["finish"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("an override lifts a freeze, a window and a hold for its node alone, but not a pause (G3)", async (t) => {
  const later = wholeSecond(Date.now() + 12 * HOUR);
  const freezes = [{ firstDay: "2020-01-01", lastDay: iso(Date.now() + 2 * DAY).slice(0, 10) }];
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { freezes, windows: [daily(later, later + HOUR)] } });
  const rota = async (...args: string[]) => expect(await cluster.rota(...args, "--yes")).toMatchObject({ exitCode: 0 });
  const codes = (name: string) => expect.poll(() => cluster.why(name).map(({ code }) => code));

  await rota("pause");
  await rota("hold", "a", "b");
  await cluster.requestReboot("b");
  await rota("request", "a", "--ignore", "freezes,windows,holds", "--for", "6h");
  await codes("a").toEqual(["Paused"]);
  await codes("b").toEqual(["Paused", "Frozen", "OutsideWindow", "Held"]);
  expect(JSON.stringify(await cluster.events("a"))).toMatch(/freezes/);

  await rota("resume");
  await cluster.untilRolledOut("a");
  await rota("unhold", "b");
  await codes("b").toEqual(["Frozen", "OutsideWindow"]);
  expect(cluster.rebootOrder()).toEqual(["a"]);
});

test("a policy that the API server cannot fault blocks only its own nodes, and says how to fix it (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: {}, db: { labels: { pool: "db" } } } });
  const spec = { priority: 1, nodeSelector: { matchLabels: { pool: "db" } } };
  await cluster.setPolicy({ ...spec, windows: [{ start: "0:00", duration: "24h", timeZone: "CEST" }] }, "db");
  await expect
    .poll(() => cluster.kubectl("get", "rebootpolicy", "db", "-o", "wide"))
    .toMatch(/False .*spec\.windows\[0\]\.timeZone.*Europe\//);

  await cluster.stageUpdate();
  await cluster.untilRolledOut("a");
  await cluster.untilWaiting("db", "InvalidPolicy");
  expect(cluster.rebootOrder()).toEqual(["a"]);

  await cluster.setPolicy(spec, "db");
  await cluster.untilRolledOut();
});
