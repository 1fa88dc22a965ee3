import { expect, test } from "vitest";
import { Prometheus, serve } from "../rig/prometheus.ts";
import { simulate } from "../rig/simulate.ts";

test("a firing alert holds the rollout and is named, and so does a Prometheus that is down", async (t) => {
  const prometheus = await Prometheus.start(t);
  const gates = [{ name: "alerts", prometheus: { url: prometheus.url, noAlerts: { severity: "critical" } } }];
  await prometheus.setAlerts({ name: "CephDown", labels: { severity: "critical" } });
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { gates } });
  const untilGateSays = (name, words) =>
    cluster.until(`the gate says ${words}`, () =>
      cluster.why(name).some(({ code, message }) => code === "Gate" && message.includes(words)),
    );

  await cluster.stageUpdate("a");
  await untilGateSays("a", "CephDown");
  expect(cluster.slotHolders()).toEqual([]);
  await prometheus.setAlerts();
  await cluster.untilRolledOut("a");

  // The pass that let the first node go must not be taken for one that lets the second.
  await prometheus.daemon.kill();
  await cluster.stageUpdate("b");
  await untilGateSays("b", "ECONNREFUSED");
  expect(cluster.rebootOrder()).toEqual(["a"]);
});

test("a gate that shuts during a turn lets it finish, and stops the next", async (t) => {
  const resource = {
    apiVersion: "v1",
    kind: "Node",
    jsonPath: "{.metadata.labels.health}",
    equals: "ok",
  };
  const hooks = { afterReboot: [{ annotation: "example.com/up" }] };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { gates: [{ name: "storage", resource }], hooks } });
  await cluster.kubectl("label", "nodes", "a", "b", "health=ok");
  await cluster.stageUpdate("a");
  await cluster.until(
    "a waits for its hook",
    () => cluster.phase("a") === "AfterReboot" && cluster.status("a").turn.waitingFor === "Hook",
  );
  await cluster.stageUpdate("b");
  await cluster.untilWaiting("b", "Canary");

  await cluster.kubectl("label", "node", "a", "health=degraded", "--overwrite");
  await cluster.annotate("a", { "example.com/up": "true" });
  await cluster.untilRolledOut("a");
  await expect
    .poll(() => cluster.why("b"))
    .toMatchObject([{ code: "Gate", message: expect.stringContaining('is not "ok"') }]);
  expect(cluster.rebootOrder()).toEqual(["a"]);
});

test("a gate that never answers does not delay another policy", async (t) => {
  let asked = 0;
  const url = await serve(t, () => asked++);
  const cluster = await simulate(t, { nodes: { gated: { labels: { pool: "gated" } }, free: {} } });
  const gates = [{ name: "slow", prometheus: { url, query: "up" } }];
  await cluster.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "gated" } }, gates }, "gated");
  await cluster.until("the policy applies", () => cluster.status("gated").assignment?.policy === "gated");
  const hasTimedOut = () => cluster.why("gated").some(({ message }) => message.includes("no answer within"));
  const seen = cluster.record(() => ({ granted: cluster.slotHolders().includes("free"), timedOut: hasTimedOut() }));

  await cluster.stageUpdate("gated");
  await cluster.until("the gate is asked", () => asked > 0);
  await cluster.stageUpdate("free");
  await cluster.untilRolledOut("free");
  await cluster.until("the gate times out", hasTimedOut);

  expect(seen).toContainEqual({ granted: true, timedOut: false });
  expect(cluster.rebootOrder()).toEqual(["free"]);
});

test("a gate with a bad JSONPath blocks its policy, with the field and the fix", async (t) => {
  const resource = { apiVersion: "v1", kind: "Node", jsonPath: "{.status[}", equals: "ok" };
  const cluster = await simulate(t, { nodes: ["a"], policy: { gates: [{ name: "typo", resource }] } });
  await cluster.stageUpdate("a");
  expect(JSON.stringify(await cluster.untilWaiting("a", "InvalidPolicy"))).toContain("gates[0].resource.jsonPath");
});
