import { expect, test } from "vitest";
import { MIN_SOAK } from "../../shared/api/names.ts";
import { isReady } from "../../shared/kube/objects.ts";
import { simulate } from "../rig/simulate.ts";
import { deployment } from "../rig/workloads.ts";

const HOOK = "example.com/ok";
const held = { afterDrain: [{ annotation: HOOK }] };
const drain = { surge: { mode: "Never" } };

test("what other teams do to their workloads in mid-turn does not hold up the soak, and they are told (G10)", async (t) => {
  const policy = { drain, hooks: held, soak: { timeout: "6s" } };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy });
  const rationed = { namespace: "rationed", on: "a" };
  await cluster.namespace("rationed");
  await Promise.all([
    cluster.deployment("shrunk", { on: "a", replicas: 2 }),
    cluster.deployment("deleted", { on: "a", annotations: { [MIN_SOAK]: "7d" } }),
    cluster.deployment("recreated", { on: "a" }),
    cluster.deployment("stranded", { on: ["a", "c"], startOn: "a" }),
    cluster.deployment("flapping", { on: ["a", "b"], replicas: 4 }),
    cluster.statefulSet("bad-image", { on: "a" }),
    cluster.daemonSet("bad-daemon", { on: "a" }),
    cluster.deployment("refused", rationed),
    cluster.statefulSet("refused-set", rationed),
  ]);
  const bystander = cluster.pods("flapping").find(({ spec }) => spec.nodeName === "b");
  await cluster.kubectl("create", "quota", "none", "--hard=pods=0", "-n", "rationed");
  // Admission goes by the quota's status, and the rig does not run the controller that writes it.
  const full = JSON.stringify({ status: { hard: { pods: "0" }, used: { pods: "0" } } });
  await cluster.kubectl("patch", "quota", "none", "-n", "rationed", "--subresource=status", "--type=merge", "-p", full);
  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");

  cluster.behave(bystander.metadata.name, { unready: true });
  await cluster.kubectl("scale", "deployment", "shrunk", "--replicas=1");
  await cluster.kubectl("delete", "deployment", "deleted", "recreated");
  await cluster.create({ ...deployment("other"), metadata: { name: "recreated", namespace: "default" } });
  for (const name of ["bad-image", "bad-daemon"]) cluster.behave(name, { crashLoop: true });
  await cluster.kubectl("set", "image", "statefulset/bad-image", "daemonset/bad-daemon", "main=broken");
  await cluster.kubectl("delete", "pod", "bad-image-0", "--ignore-not-found", "--wait=false");
  await cluster.until("the bad images are rolled out", () =>
    ["bad-image", "bad-daemon"].every((name) => cluster.pods(name)[0]?.spec.containers[0].image === "broken"),
  );
  cluster.behave("stranded", { unready: true });
  await cluster.until("a successor on c is down", () =>
    cluster.pods("stranded").some((pod) => pod.spec.nodeName === "c" && !isReady(pod)),
  );
  await cluster.host("c").powerOff();
  await cluster.host("c").markUnreachable();
  await cluster.annotate("a", { [HOOK]: "true" });

  const { outcome, excused } = await cluster.untilTurnEnds("a");
  expect(outcome).toBe("Completed");
  expect(Object.fromEntries(excused.map(({ workload, reason }) => [workload, reason]))).toEqual({
    "Deployment default/stranded": "BrokenElsewhere",
    "StatefulSet default/bad-image": "BrokenElsewhere",
    "DaemonSet default/bad-daemon": "BrokenElsewhere",
    "Deployment rationed/refused": "BrokenElsewhere",
    "StatefulSet rationed/refused-set": "BrokenElsewhere",
  });
  await expect
    .poll(() => cluster.events("stranded"))
    .toContainEqual(expect.objectContaining({ reason: "SoakExcused" }));
});

test("a pod that the release broke stops the rollout, even once its workload is deleted (G4, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { drain, hooks: held, soak: { timeout: "5s" } } });
  await Promise.all([cluster.deployment("web", { on: "a" }), cluster.deployment("picky", { on: "a" })]);
  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");
  await cluster.stageUpdate("b");
  cluster.behave("web", { crashLoop: true });
  await cluster.kubectl("label", "node", "a", "kubernetes.io/hostname=other", "--overwrite");
  await cluster.annotate("a", { [HOOK]: "true" });
  await cluster.untilStalled("a");
  expect(cluster.status("a").turn?.detail).toMatch(/Pod default\/picky-\S+ .* Pending.* nodes are available/);

  await cluster.kubectl("label", "node", "a", "kubernetes.io/hostname=a", "--overwrite");
  await cluster.until("web fails on the release", () => cluster.status("a").turn?.evidence);
  await cluster.kubectl("delete", "deployment", "web", "picky");
  await cluster.until("picky is no longer waited for", () => !cluster.status("a").turn?.detail?.includes("picky"));

  expect(cluster.status("a").turn).toMatchObject({
    stalled: true,
    evidence: [{ workload: "Deployment default/web", message: expect.stringContaining("CrashLoopBackOff") }],
    well: true,
  });
  expect([cluster.slotHolders(), cluster.rebootOrder()]).toEqual([["a"], ["a"]]);
});

test("a rollout that was stuck before the turn neither holds up the soak nor blames the release (G10)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks: held } });
  await cluster.deployment("web");
  const badPod = (isWanted) => {
    const find = () => cluster.pods("web").find((pod) => pod.spec.containers[0].image === "broken" && isWanted(pod));
    return cluster.until("the bad template has a pod", find).then(find);
  };
  await cluster.kubectl("cordon", "a");
  await cluster.kubectl("set", "image", "deployment/web", "main=broken");
  cluster.behave((await badPod(() => true)).metadata.name, { crashLoop: true });
  await cluster.kubectl("uncordon", "a");
  await badPod(({ status }) => status.containerStatuses);

  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");
  cluster.behave((await badPod(({ spec }) => !spec.nodeName)).metadata.name, { crashLoop: true });
  await cluster.annotate("a", { [HOOK]: "true" });

  const { outcome, soaked, evidence } = await cluster.untilTurnEnds("a");
  expect([outcome, soaked, evidence, cluster.serving("web")]).toEqual(["Completed", true, undefined, 1]);
});
