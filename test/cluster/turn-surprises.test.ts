import { expect, test } from "vitest";
import { Nodes } from "../../shared/kube/resources.ts";
import { simulate } from "../rig/simulate.ts";
import { statefulSet } from "../rig/workloads.ts";

const HOOK = "example.com/ok";

test("rota release ends a turn that has stalled on a hook, and its cordon goes (G5)", async (t) => {
  const cluster = await simulate(t, {
    nodes: ["a"],
    policy: { hooks: { afterReboot: [{ annotation: HOOK, timeout: "0s" }] } },
  });
  await cluster.stageUpdate("a");
  await cluster.untilStalled("a");

  await cluster.rota("release", "a", "--yes");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Released" });
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a node that crashes before its drain begins still waits for its database member (G4)", async (t) => {
  const drain = { excludeFromLoadBalancers: true, loadBalancerDelay: "1h" };
  const cluster = await simulate(t, { nodes: ["a"], policy: { drain } });
  await cluster.statefulSet("db", { localDisks: ["a"] });
  await cluster.stageUpdate("a");
  await cluster.until("a waits for load balancers", () => cluster.status("a").turn?.waitingFor === "LoadBalancers");
  cluster.behave("db", { readyAfter: 3000 });
  const states = cluster.record(() => ({ held: cluster.slotHolders().length > 0, serving: cluster.serving("db") }));

  await cluster.host("a").reboot();
  await cluster.untilRolledOut();

  expect(states).toContainEqual({ held: true, serving: 0 });
  expect(states).not.toContainEqual({ held: false, serving: 0 });
});

test("a StatefulSet that is recreated around its pods in mid-soak still has to recover (G4)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks: { afterDrain: [{ annotation: HOOK }] } } });
  await cluster.statefulSet("db");
  await cluster.stageUpdate("a");
  await cluster.untilPhase("a", "AfterDrain");
  cluster.behave("db", { unready: true });
  await cluster.annotate("a", { [HOOK]: "true" });
  await cluster.until("a waits for its member", () => cluster.status("a").turn?.waitingFor === "Recovery");

  await cluster.kubectl("delete", "statefulset", "db", "--cascade=orphan");
  await cluster.settle(3500);
  await cluster.create(...statefulSet("db"));
  await cluster.settle(3500);
  expect(cluster.slotHolders()).toEqual(["a"]);

  cluster.behave("db", { unready: false });
  await cluster.untilRolledOut();
});

test("a hook that is answered the moment the NodeReboot shows its phase is not cleared", async (t) => {
  const cluster = await simulate(t, {
    nodes: { a: { proxied: true } },
    policy: { hooks: { beforeReboot: [{ annotation: HOOK }] } },
  });
  await cluster.deployment("web");
  // The patch that clears old answers is slow, so a phase that showed too soon would be answered before it.
  cluster.host("a").agent.proxy.intercept(async ({ isWrite, path, body }) => {
    if (isWrite && path.includes("/nodes/") && body.includes("BeforeReboot")) await cluster.settle(700);
    return undefined;
  });

  cluster.host("a").updateEngine.stage("5000.0.0");
  await cluster.untilPhase("a", "BeforeReboot");
  await cluster.api.patch(Nodes, { name: "a" }, { metadata: { annotations: { [HOOK]: "true" } } });

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
});

test("a pod whose owner's scale cannot be read does not keep its node from rebooting", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { proxied: true } } });
  await cluster.deployment("web");
  // The soak reads an owner only while its pod is down.
  cluster.behave("web", { readyAfter: 3000 });
  const { proxy } = cluster.host("a").agent;
  proxy.intercept(({ path }) => (path.endsWith("/scale") ? { status: 500 } : undefined));

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(proxy.requests.some(({ path }) => path.endsWith("/scale"))).toBe(true);
  expect(cluster.serving("web")).toBe(1);
});

test("a node whose slot the API server refuses to create says so, and goes once it may (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], coordinator: { proxied: true } });
  const allow = cluster.coordinator.proxy.intercept(({ body }) =>
    body.includes('"Reserved"') ? { status: 403, body: { message: "exceeded quota" } } : undefined,
  );
  await cluster.stageUpdate("a");

  expect((await cluster.untilWaiting("a", "Held")).message).toContain("exceeded quota");

  allow();
  await cluster.untilRolledOut();
});

test("forceDeleteAfter also removes a pod that is stuck after its containers have ended", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], reaping: true, policy: { drain: { forceDeleteAfter: "1s" } } });
  await cluster.deployment("web", { spec: { terminationGracePeriodSeconds: 3 } });
  const [{ metadata }] = cluster.pods("web");
  cluster.behave(metadata.name, { stuckTerminating: true });
  const phases = cluster.record(
    () => cluster.pods("web").find((pod) => pod.metadata.uid === metadata.uid)?.status?.phase,
  );
  await cluster.stageUpdate("a");
  await cluster.until("the pod is evicted", () => cluster.pods("web").some((pod) => pod.metadata.deletionTimestamp));

  cluster.behave(metadata.name, { finished: "Succeeded" });
  await cluster.untilRolledOut();

  expect(phases).toEqual(["Running", "Succeeded", undefined]);
});
