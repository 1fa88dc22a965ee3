import { expect, test } from "vitest";
import { BEFORE_REBOOT_HOOKS, HOLD, MIN_SOAK, PHASE, WINDOW } from "../../shared/api/names.ts";
import { isReady } from "../../shared/kube/objects.ts";
import { Events, Namespaces } from "../../shared/kube/resources.ts";
import { HOUR } from "../../shared/time/duration.ts";
import type { Cluster } from "../rig/cluster.ts";
import { runContainers } from "../rig/containers.ts";
import { simulate } from "../rig/simulate.ts";
import { annotatePod, evictionsBy, podOf, untilDetail, untilEvent, untilReason } from "./drain-support.ts";

const FLUSHED = "example.com/flushed";

/** Two hours long, every day, from this many hours ahead. */
function windowIn(hours: number): string {
  return `${new Date(Date.now() + hours * HOUR).toISOString().slice(11, 16)} 2h`;
}

async function applyExample(cluster: Cluster, file: string, app: string, namespace = "default"): Promise<void> {
  await cluster.kubectl("apply", "--namespace", namespace, "-f", `manifests/examples/app-teams/${file}.yaml`);
  await cluster.until(`${app} is Ready`, () => cluster.pods(app).some(isReady));
}

function untilAsked(cluster: Cluster, app: string, phase: string): Promise<unknown> {
  return cluster.until(`${app} is told ${phase}`, () => cluster.pods(app)[0]?.metadata.annotations?.[PHASE] === phase);
}

test("the hold example keeps its node out of the queue until its Job ends, and the soak example lengthens the soak (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { drain: { waitForJobs: "0s" } } });
  await applyExample(cluster, "hold", "backup");
  await applyExample(cluster, "min-soak", "cache");
  await cluster.addMachine("b");
  const holders = cluster.record(() => cluster.slotHolders().join());

  await cluster.stageUpdate("a");
  const subject = `pod/default/${podOf(cluster, "backup").metadata.name}`;
  expect(await untilReason(cluster, "a", subject, /nightly backup/)).toMatchObject({ code: "Held" });
  await cluster.stageUpdate("b");
  await cluster.untilRolledOut("b");
  expect(holders).not.toContain("a");

  cluster.behave("backup", { finished: "Succeeded" });
  await untilDetail(cluster, "a", /20m/);
  expect(cluster.phase("a")).toBe("Soaking");
});

test("a hold that arrives before the cordon aborts the turn, and its pod is not evicted", async (t) => {
  const policy = { hooks: { beforeReboot: [{ annotation: FLUSHED }] } };
  const cluster = await simulate(t, { nodes: ["a"], machines: { proxied: true }, policy });
  await cluster.stageUpdate();
  await cluster.untilAsked("a", "BeforeReboot");

  await cluster.statefulSet("batch", { annotations: { [HOLD]: "month end" } });
  await cluster.annotate("a", { [FLUSHED]: "true" });

  const turn = await cluster.untilTurnEnds("a");
  expect(turn).toMatchObject({ outcome: "Aborted", message: expect.stringContaining("default/batch-0 holds") });
  expect(evictionsBy(cluster, "a")).toEqual([]);
  await untilReason(cluster, "a", "pod/default/batch-0");
});

test("windows on pods and namespaces narrow the policy's, and ones that never meet say so (G3, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.namespace("shop", { annotations: { [WINDOW]: "Wed 12:00 1h" } });
  await applyExample(cluster, "window", "checkout", "shop");
  const pod = `pod/shop/${podOf(cluster, "checkout").metadata.name}`;
  const setNamespaceWindow = (text: string) =>
    cluster.api.patch(Namespaces, { name: "shop" }, { metadata: { annotations: { [WINDOW]: text } } });

  await cluster.stageUpdate();
  await untilReason(cluster, "a", pod, /"Sat,Sun 02:00 4h Europe\/Berlin".*never overlap/);
  await untilReason(cluster, "a", "namespace/shop", /never overlap/);

  await setNamespaceWindow(windowIn(4));
  await annotatePod(cluster, "checkout", { [WINDOW]: windowIn(5) });
  const { code, until = "" } = await untilReason(cluster, "a", pod, / 2h".*next open at/);
  expect(code).toBe("OutsideWindow");
  expect((Date.parse(until) - Date.now()) / HOUR).toBeCloseTo(5, 1);
  expect(cluster.host("a").reboots).toEqual([]);

  await setNamespaceWindow(windowIn(-1));
  await annotatePod(cluster, "checkout", { [WINDOW]: windowIn(-1) });
  await cluster.untilRolledOut();
});

test("malformed annotations get Events and hold only their own node, and maxDelay ends every team's say (G7)", async (t) => {
  const workloadRules = { namespaceSelector: { matchExpressions: [{ key: "untrusted", operator: "DoesNotExist" }] } };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { workloadRules } });
  await cluster.namespace("shop", { annotations: { [WINDOW]: "weekends" } });
  await cluster.namespace("guests", { labels: { untrusted: "true" } });
  await Promise.all([
    cluster.statefulSet("typo", { on: "a", namespace: "shop", annotations: { [MIN_SOAK]: "10" } }),
    cluster.statefulSet("loud", { on: "a", annotations: { [HOLD]: `\u001b[2J\n${"x".repeat(5000)}` } }),
    cluster.statefulSet("slow", { on: "a", annotations: { [MIN_SOAK]: "365d", [BEFORE_REBOOT_HOOKS]: FLUSHED } }),
    cluster.statefulSet("guest", { on: "b", namespace: "guests", annotations: { [HOLD]: "for ever" } }),
  ]);

  expect((await untilEvent(cluster, "typo-0", "MalformedAnnotation")).message).toContain("such as 0s, 90m");
  expect((await untilEvent(cluster, "shop", "MalformedAnnotation")).message).toContain("Sat,Sun 02:00 4h");
  expect(await cluster.api.list(Events, { namespace: "shop", fieldSelector: "involvedObject.name=shop" })).toHaveLength(
    1,
  );
  await cluster.stageUpdate();
  await cluster.untilRolledOut("b");
  const { message } = await untilReason(cluster, "a", "pod/default/loud-0", /stops counting at/);
  expect(message).toMatch(/holds this node: \[2J x{195}…\./);
  await untilReason(cluster, "a", "pod/shop/typo-0", /malformed/);

  await cluster.setPolicy({ workloadRules: { ...workloadRules, maxDelay: "1s", maxSoak: "1s" } });
  await cluster.untilRolledOut("a");
  for (const name of ["typo-0", "loud-0", "shop"]) await untilEvent(cluster, name, "MaxDelayExceeded");
  await expect
    .poll(async () => (await cluster.events("slow-0")).map((event) => event.message).join())
    .toMatch(/^(?=.*soaks only 1s)(?=.*no longer waits)/);
});

test("a pod's hook delays the cordon, an old answer does not count, and a failure aborts with its reason (G3, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { taintPolicy: "Never" } });
  await cluster.statefulSet("db", { annotations: { [BEFORE_REBOOT_HOOKS]: FLUSHED, [FLUSHED]: "true" } });
  const cordons = cluster.record(() => cluster.isCordoned("a"));

  await cluster.stageUpdate();
  await untilAsked(cluster, "db", "BeforeReboot");
  await untilDetail(cluster, "a", /hook example\.com\/flushed of pod default\/db-0/);
  await annotatePod(cluster, "db", { [FLUSHED]: "failed: compaction\nis running" });

  const turn = await cluster.untilTurnEnds("a");
  expect(turn).toMatchObject({ outcome: "Aborted", message: expect.stringContaining("compaction is running") });
  expect(cordons).toEqual([false]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(podOf(cluster, "db").metadata.annotations).toEqual({ [BEFORE_REBOOT_HOOKS]: FLUSHED });
});

test("a pod that admission will not let Rota annotate fails its own hook, and does not keep the slot", async (t) => {
  const policy = { workloadRules: { hookTimeout: "1s" } };
  const cluster = await simulate(t, { nodes: ["a"], machines: { proxied: true }, policy });
  await cluster.statefulSet("db", { annotations: { [BEFORE_REBOOT_HOOKS]: FLUSHED } });
  const { proxy } = cluster.host("a").agent;
  proxy.intercept(({ method, path }) => (method === "PATCH" && path.includes("/pods/") ? { status: 422 } : undefined));

  await cluster.stageUpdate();

  expect((await cluster.untilTurnEnds("a")).message).toContain("default/db-0 did not answer within 1s");
  await expect.poll(() => cluster.slotHolders()).toEqual([]);
});

test("the sidecar and the DaemonSet examples answer their hooks, with their own scripts and rights", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: null });
  await cluster.namespace("shop");
  await applyExample(cluster, "hook-sidecar", "queue", "shop");
  await cluster.kubectl("apply", "-f", "manifests/examples/hook-daemonset.yaml");
  await cluster.kubectl(
    "patch",
    "rebootpolicy/default",
    "--type=merge",
    '--patch={"spec":{"soak":{"minDuration":"0s"}}}',
  );

  await cluster.stageUpdate();
  await untilDetail(cluster, "a", /hook example\.com\/queue-ready of pod shop\/queue-0/);
  expect(cluster.isCordoned("a")).toBe(false);
  const sidecar = runContainers(t, cluster, "queue", "hooks");
  const check = runContainers(t, cluster, "node-check", "check");
  await cluster.untilRolledOut();

  expect(sidecar.log()).toMatch(/Handing over the queues.*Taking the queues back/s);
  expect(check.log()).toContain("Checking a");
  await expect.poll(() => [...cluster.leftoverMarks(), ...cluster.pods("node-check")]).toEqual([]);
});
