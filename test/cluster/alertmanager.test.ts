import { readFileSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { checkGate } from "../../coordinator/gates/check.ts";
import { reconcile } from "../../coordinator/silences/alertmanager.ts";
import { Leases } from "../../shared/kube/resources.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { Alertmanager } from "../rig/alertmanager.ts";
import { serve } from "../rig/prometheus.ts";
import { simulate } from "../rig/simulate.ts";

const namespace = "rota-system";
const shut = (words) => ({ passed: false, message: expect.stringContaining(words), unblockedBy: expect.any(String) });
const statesOf = async (server, author = "rota") =>
  (await server.silences())
    .filter(({ createdBy }) => createdBy === author)
    .map(({ matchers, status }) => `${matchers.find(({ name }) => name === "node")?.value} ${status.state}`)
    .sort();

test("the gate is shut only by alerts with all its labels that are neither silenced nor inhibited", async (t) => {
  const server = await Alertmanager.start(t);
  const check = (noAlerts, url = server.url) =>
    checkGate({ name: "g", alertmanager: { url, noAlerts } }, { namespace, signal: t.signal });
  const critical = { severity: "critical" };
  const team = 'a "quoted", \\ name\t';
  expect(await check({})).toEqual({ passed: true });

  await server.fire(
    { alertname: "DiskFull", ...critical, team },
    { alertname: "Symptom", ...critical, inhibited: "yes" },
    { alertname: "Slow", severity: "warning" },
  );
  expect(await check(critical)).toEqual(shut("firing alerts: DiskFull, Symptom."));
  expect(await check({ team })).toEqual(shut("firing alerts: DiskFull."));
  expect(await check({ ...critical, team: "a b" })).toEqual({ passed: true });
  await server.fire({ alertname: "Inhibitor" });
  await server.silence({ alertname: "DiskFull" });
  await expect.poll(() => check(critical)).toEqual({ passed: true });
  expect(await check(undefined)).toEqual(shut("Inhibitor, Slow."));

  expect(await check({}, `${server.url}/wrong`)).toEqual(shut("404"));
  expect(await check({}, await serve(t, (_, response) => response.end("{}")))).toEqual(shut("not answer with alerts"));
  await server.daemon.kill();
  expect(await check(critical)).toEqual(shut("ECONNREFUSED"));
});

test("a gate's server that answers with two million brackets is refused before they are parsed", async (t) => {
  const url = await serve(t, (_, response) => response.end("[".repeat(2_000_000)));
  for (const gate of [{ prometheus: { url, query: "1" } }, { alertmanager: { url } }])
    expect(await checkGate({ name: "g", ...gate }, { namespace, signal: t.signal })).toEqual(shut("nested more than"));
});

test("a silence is renewed in place, is not made again once ended, and leaves others' alone (G5)", async (t) => {
  const server = await Alertmanager.start(t);
  const silence = {
    rule: { url: server.url, nodeLabel: "node" },
    turnId: "1",
    node: "a",
    policy: "p",
    lifetime: 5 * MINUTE,
    isWanted: true,
  };
  const keep = (change = {}, later = 0) =>
    reconcile({ ...silence, ...change }, undefined, Date.now() + later, { namespace, signal: t.signal });
  const endOf = async (id) => Date.parse((await server.silences()).find((each) => each.id === id).endsAt);
  const own = [...readFileSync("manifests/chart/monitoring/alerts.yaml", "utf8").matchAll(/- alert: (\w+)/g)];
  const ownNames = own.map(([, name]) => name).sort();
  await server.fire(...["NodeDown", ...ownNames].map((alertname) => ({ alertname, node: "a" })));

  const id = await keep();
  expect(await server.paging()).toEqual(ownNames);
  const firstEnd = await endOf(id);
  expect(firstEnd).toBeLessThanOrEqual(Date.now() + 5 * MINUTE);
  expect(await keep({}, MINUTE)).toBe(id);
  expect(await endOf(id)).toBeGreaterThanOrEqual(firstEnd + MINUTE);

  await server.silence({ node: "a" });
  await keep({ turnId: "of another cluster" });
  await keep({ isWanted: false });
  await keep();
  expect(await statesOf(server)).toEqual(["a active", "a expired"]);
  expect(await statesOf(server, "on-call")).toEqual(["a active"]);
});

test("a turn's silence lasts over a change of leader, and ends with the turn or its stall (G5, G6)", async (t) => {
  const server = await Alertmanager.start(t);
  const [{ url }, hung] = [server, await serve(t, () => {})];
  const policy = {
    hooks: { beforeReboot: [{ annotation: "example.com/go" }], afterReboot: [{ annotation: "example.com/back" }] },
    silences: [{ url: hung }, { url, nodeLabel: "node", matchers: { severity: "warning" } }],
  };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy });
  const answer = async (node, phase, hook, value = "true") => {
    await cluster.untilAsked(node, phase);
    await cluster.annotate(node, { [`example.com/${hook}`]: value });
  };
  await server.fire(
    { alertname: "ADown", node: "a", severity: "warning" },
    { alertname: "AOnFire", node: "a", severity: "critical" },
    { alertname: "BDown", node: "b", severity: "warning" },
  );

  await cluster.stageUpdate("a");
  await expect.poll(() => server.paging()).toEqual(["AOnFire", "BDown"]);
  await cluster.coordinator.stop();
  await cluster.startCoordinator();
  await answer("a", "BeforeReboot", "go");
  await answer("a", "AfterReboot", "back");
  await expect.poll(() => statesOf(server)).toEqual(["a expired"]);

  await cluster.stageUpdate("b");
  await expect.poll(() => server.paging()).toEqual(["ADown", "AOnFire"]);
  await answer("b", "BeforeReboot", "go");
  await answer("b", "AfterReboot", "back", "failed: no disks");
  await cluster.untilStalled("b");
  await expect.poll(() => statesOf(server)).toEqual(["a expired", "b expired"]);
  await expect.poll(async () => (await cluster.rota("doctor", "-o", "json")).stdout).toContain(`at ${hung}`);
});

test("a turn's own silence hides no alert from the gate before the next turn, even if it cannot be ended", async (t) => {
  const server = await Alertmanager.start(t);
  let mayEnd = false;
  const url = await serve(t, (incoming, response) => {
    const { method, headers } = incoming;
    if (method === "DELETE" && !mayEnd) return void response.writeHead(403).end();
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    incoming.pipe(request(server.url + incoming.url, { method, headers }, relay).on("error", () => response.destroy()));
  });
  const policy = {
    hooks: { beforeReboot: [{ annotation: "example.com/go" }] },
    silences: [{ url }],
    gates: [{ name: "alerts", alertmanager: { url, noAlerts: { severity: "critical" } } }],
  };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy });
  await cluster.requestReboot("a");
  await expect.poll(() => statesOf(server)).toEqual(["a active"]);
  await server.fire({ alertname: "Broken", node: "a", severity: "critical" });
  await cluster.requestReboot("b");
  const holders = cluster.record(() => cluster.slotHolders());
  await cluster.untilAsked("a", "BeforeReboot");
  await cluster.annotate("a", { "example.com/go": "true" });

  await expect.poll(() => cluster.why("b")[0]?.message).toContain("has not ended the silence of a's turn");
  mayEnd = true;
  await expect.poll(() => cluster.why("b")[0]?.message).toContain("firing alerts: Broken.");
  expect(holders.flat()).not.toContain("b");
  await server.silence({ alertname: "Broken" });
  await cluster.untilAsked("b", "BeforeReboot");
});

test("news that one leader could not deliver, or that came while none led, is sent by the next", async (t) => {
  const [tried, delivered] = [[], []];
  let status = 503;
  const webhook = await serve(t, async (incoming, response) => {
    (status === 200 ? delivered : tried).push(await json(incoming));
    response.writeHead(status).end();
  });
  const env = { ROTA_NOTIFY_URL: webhook };
  const hooks = { beforeReboot: [{ annotation: "example.com/go" }] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks }, coordinator: { env } });
  const outbox = () => cluster.api.get(Leases, { namespace, name: "rota-notifications-webhook" });
  await cluster.stageUpdate();
  await cluster.untilAsked("a", "BeforeReboot");
  await cluster.until("a delivery has failed", async () => tried.length > 0 && (await outbox()));
  await cluster.coordinator.stop();

  await cluster.annotate("a", { "example.com/go": "failed: the disk is resilvering" });
  await cluster.untilTurnEnds("a");
  status = 200;
  await cluster.startCoordinator({ env });
  await expect.poll(() => delivered).toMatchObject([{ id: tried[0].id }, { event: "TurnAborted", node: "a" }]);

  await cluster.coordinator.stop();
  expect(await cluster.rota("cleanup", "--yes")).toMatchObject({ exitCode: 0 });
  expect(await outbox()).toBeUndefined();
});
