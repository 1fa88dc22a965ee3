import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";
import { serveWebhook } from "../rig/webhook.ts";
import { podOf, takenDown } from "./drain-support.ts";

const OUTAGE = 8_000;

test.for([
  { resources: ["nodes"] },
  { apiGroup: "coordination.k8s.io", resources: ["leases"] },
  { apiGroup: "rota.dev", resources: ["nodereboots", "nodereboots/status"] },
  {
    resources: ["pods", "pods/eviction"],
    // Like any real webhook on pods, it lets its own be created.
    objectSelector: { matchExpressions: [{ key: "app", operator: "NotIn", values: ["webhook"] }] },
  },
])("a turn survives evicting the only pod of a fail-closed webhook on $resources (G5, G6)", async (guarded, t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  // A Deployment would be surged, and the webhook never go down.
  await cluster.statefulSet("webhook", { startOn: "a" });
  await cluster.statefulSet("late", { startOn: "a", spec: { priorityClassName: "system-cluster-critical" } });
  expect(podOf(cluster, "webhook").spec.nodeName).toBe("a");
  cluster.behave("webhook", { readyAfter: OUTAGE });
  const isUp = () =>
    cluster.pods("webhook").some(({ metadata }) => !metadata.deletionTimestamp) && cluster.serving("webhook") > 0;
  const ups = cluster.record(isUp);
  await serveWebhook(t, cluster.plane, { ...guarded, answer: () => (isUp() ? undefined : "down") });

  await cluster.stageUpdate("a");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });

  expect(ups).toContain(false);
  expect(cluster.rebootOrder()).toEqual(["a"]);
  expect(takenDown(cluster, "a")).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
