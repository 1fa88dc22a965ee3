import { expect, test } from "vitest";
import { STATUS_REFUSED } from "../../shared/api/names.ts";
import { simulate } from "../rig/simulate.ts";
import { isRelaxed, takenDown, untilDetail } from "./drain-support.ts";

const HOOK = [{ annotation: "example.com/ready" }];
const DENIED = { status: 403, body: { message: "denied by the freeze rule" } };

test("a pause aborts a blocked drain and an awaited hook, and a relaxed PDB is restored (G3, G5)", async (t) => {
  const policy = { maxUnavailable: 2, hooks: { afterDrain: HOOK }, pdbReaper: { mode: "Relax" } };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy, reaping: true });
  await cluster.statefulSet("db", { replicas: 2, on: ["a", "c"] });
  await cluster.addMachine("c");
  // Its first pod is slow to stop, so the relaxed PDB keeps the second.
  cluster.behave("db", { stuckTerminating: true });
  await cluster.pdb("db", { maxUnavailable: 0 });
  await cluster.requestReboot("a");
  await cluster.requestReboot("b");
  await cluster.until(
    "a's drain is blocked by the relaxed PDB",
    () => isRelaxed(cluster, "db") && cluster.pods("db").some(({ metadata }) => metadata.deletionTimestamp),
  );
  await untilDetail(cluster, "b", /example.com\/ready/);

  await cluster.rota("pause", "--reason", "incident", "--yes");
  await cluster.untilPhase("a", "Aborting");
  cluster.behave("db", { stuckTerminating: false });

  for (const name of ["a", "b"])
    expect(await cluster.untilTurnEnds(name)).toMatchObject({
      outcome: "Aborted",
      message: expect.stringContaining("incident"),
    });
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(cluster.rebootOrder()).toEqual([]);
});

test("during the hooks after the drain a pod that arrives is drained, and a withdrawn need aborts (G3)", async (t) => {
  const policy = { maxUnavailable: 2, hooks: { afterDrain: HOOK }, drain: { unmanagedPods: "Evict" } };
  const cluster = await simulate(t, { nodes: ["a", "b"], policy });
  await cluster.requestReboot("a");
  await cluster.requestReboot("b");
  await Promise.all(["a", "b"].map((name) => untilDetail(cluster, name, /example.com\/ready/)));

  await cluster.annotate("b", { "rota.dev/reboot-requested": null });
  await cluster.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "late", namespace: "default" },
    spec: { nodeName: "a", containers: [{ name: "main", image: "simulated" }] },
  });

  expect(await cluster.untilTurnEnds("b")).toMatchObject({ message: "The node no longer needs a reboot." });
  const visits = () => cluster.status("a").turn?.timeline.filter(({ phase }) => phase === "AfterDrain").length;
  await cluster.until(
    "a awaits its hook again",
    () => visits() === 2 && cluster.status("a").turn?.waitingFor === "Hook",
  );
  await cluster.annotate("a", { "example.com/ready": "true" });
  await cluster.untilRolledOut("a");
  expect(takenDown(cluster, "a")).toEqual([]);
});

test("lasting refusals show: one of the status gives the slot back, and one of the clean-up stalls (G7, G10)", async (t) => {
  const policy = { maxUnavailable: 2, hooks: { afterDrain: HOOK, afterUncordon: HOOK } };
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { proxied: true }, policy });
  await cluster.requestReboot("a");
  await cluster.requestReboot("b");
  await Promise.all(["a", "b"].map((name) => untilDetail(cluster, name, /example.com\/ready/)));
  const stalls = cluster.record(() => cluster.condition("b", "Stalled")?.status === "True");
  const refuse = (name: string, isRefused: (path: string, body: string) => boolean) =>
    cluster
      .host(name)
      .agent.proxy.intercept(({ isWrite, path, body }) => (isWrite && isRefused(path, body) ? DENIED : undefined));
  const allowances = [
    refuse("a", (path) => path.includes("/nodereboots/")),
    refuse("b", (_, body) => body.includes('"rota.dev/marks":null')),
  ];

  for (const name of ["a", "b"]) await cluster.annotate(name, { "example.com/ready": "true" });
  await cluster.untilAsked("b", "AfterUncordon");
  await cluster.annotate("b", { "example.com/ready": "true" });

  await cluster.until("a has given its slot back", () => !cluster.slotHolders().includes("a"), { timeout: 120_000 });
  await expect.poll(() => cluster.isCordoned("a")).toBe(false);
  expect(cluster.host("a").logind.calls).toEqual([]);
  expect(cluster.node("a")?.metadata.annotations?.[STATUS_REFUSED]).toContain("freeze rule");
  expect((await cluster.rota("why", "a")).stdout.replace(/\s+/g, " ")).toContain("freeze rule");
  expect((await cluster.untilStalled("b")).message).toContain("freeze rule");
  await cluster.settle(3000);
  expect([stalls, cluster.slotHolders()]).toEqual([[false, true], ["b"]]);

  for (const allow of allowances) allow();
  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringContaining("freeze rule"),
  });
  expect(await cluster.untilTurnEnds("b")).toMatchObject({ outcome: "Completed" });
  await expect.poll(() => cluster.leftoverMarks().filter((mark) => !mark.includes("reboot-pending"))).toEqual([]);
});
