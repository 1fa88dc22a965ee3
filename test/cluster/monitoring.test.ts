import { json } from "node:stream/consumers";
import { execa } from "execa";
import { expect, test } from "vitest";
import type { News } from "../../coordinator/notifications/news.ts";
import dashboard from "../../manifests/chart/monitoring/dashboard.json" with { type: "json" };
import { binary } from "../rig/binaries.ts";
import { runRota } from "../rig/cluster.ts";
import { Prometheus, serve } from "../rig/prometheus.ts";
import { simulate } from "../rig/simulate.ts";

test("every panel of the dashboard has data from a Prometheus that scraped a rollout", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { minInterval: "1h" } });
  await cluster.startCoordinator();
  const urls = cluster.processes.map(({ url }) => url);
  const prometheus = await Prometheus.start(t, urls);
  const valuesOf = (query: string) => expect.poll(() => prometheus.query(query), { interval: 250, message: query });
  await valuesOf("sort(rota_leader)").toEqual([0, 1]);
  await valuesOf('rota_turns_total{outcome="Completed"}').toEqual([0]);

  await cluster.stageUpdate();
  await valuesOf('rota_turns_total{outcome="Completed"}').toEqual([1]);
  await valuesOf('rota_nodes_waiting{reason="MinInterval"} > 0').toEqual([1]);
  await valuesOf("sort(rota_agent_reboot_required)").toEqual([0, 1]);

  const panels = new Map<string, number[]>();
  for (const { title, targets } of dashboard.panels)
    panels.set(title, await prometheus.query(targets[0]?.expr.replaceAll("$policy", ".*") ?? ""));
  expect([...panels].filter(([, values]) => values.length === 0 || values.some(Number.isNaN))).toEqual([]);
  expect(Object.fromEntries(panels)).toMatchObject({ Idle: [1], Waiting: [1], Stalled: [0], Leader: [1] });

  for (const url of new Set([urls[0], urls.at(-1)])) {
    const input = await (await fetch(`${url}/metrics`)).text();
    expect(await execa(await binary("promtool"), ["check", "metrics"], { input })).toMatchObject({ stderr: "" });
  }
});

test("a rollout and its abort are told once across a change of leader, beside an endpoint that hangs", async (t) => {
  const news: News[] = [];
  const webhook = await serve(t, async (request, response) => {
    news.push((await json(request)) as News);
    response.end();
  });
  const env = { ROTA_NOTIFY_URL: `${webhook}/s3cret\n`, ROTA_SLACK_URL: `${await serve(t, () => {})}/s3cret` };
  const hooks = { beforeReboot: [{ annotation: "example.com/go" }] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks }, coordinator: { env } });
  // The first leader may stop before it has stored that a notification arrived.
  const events = () => [...new Map(news.map(({ id, event }) => [id, event])).values()];

  await cluster.stageUpdate();
  await cluster.untilAsked("a", "BeforeReboot");
  await expect.poll(events).toEqual(["RolloutStarted"]);
  await cluster.annotate("a", { "example.com/go": "failed: the disk is resilvering" });
  await expect.poll(() => news[1]).toMatchObject({ node: "a", message: expect.stringContaining("resilvering") });

  await cluster.coordinator.stop();
  await cluster.startCoordinator({ env });
  await cluster.setPolicy({});
  await cluster.untilRolledOut();
  await expect.poll(events).toEqual(["RolloutStarted", "TurnAborted", "RolloutFinished"]);
  for (const coordinator of cluster.coordinators) expect(coordinator.tail(10_000)).not.toContain("s3cret");
});

test("a bad notification URL gets one line that does not repeat it", async () => {
  const { exitCode, stdout, stderr } = await runRota(["coordinator"], { ROTA_SLACK_URL: "hooks.example.com/s3cret" });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/^rota: --slack-url [^\n]+$/);
  expect(stdout + stderr).not.toContain("s3cret");
});
