import { pino } from "pino";
import { expect, test } from "vitest";
import { Election } from "../../coordinator/election.ts";
import { failuresOn, failuresPatch } from "../../shared/api/failures.ts";
import { LEADER_LEASE, SLOT_GRANT } from "../../shared/api/names.ts";
import { readState } from "../../shared/api/state.ts";
import { microTime } from "../../shared/kube/objects.ts";
import { ConfigMaps, Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { HOUR } from "../../shared/time/duration.ts";
import { ADMISSION, untilAdmissionIsCurrent } from "../rig/admission-probes.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { installedPlane, simulate } from "../rig/simulate.ts";

const namespace = "rota-system";
const inPool = (pool) => ({ labels: { pool } });
const ofPool = (pool) => ({ priority: 1, nodeSelector: { matchLabels: { pool } } });
const causes = (cluster, node) => cluster.why(node).map(({ cause }) => cause);
const said = async (cluster, ...args) => (await cluster.rota(...args)).stdout.replace(/\s+/g, " ");

/** Refuses the account every write to these objects, by resource and name, until the result is called. */
async function refuse(cluster, objects, account = "rota-coordinator", message = "frozen") {
  const metadata = { name: "change-freeze" };
  const resourceRules = Object.entries(objects).map(([resource, resourceNames]) => ({
    ...{ apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"] },
    ...{ resources: [resource], resourceNames },
  }));
  const validations = [{ expression: `!request.userInfo.username.endsWith(':${account}')`, message }];
  const manifest = (kind, spec) => ({ apiVersion: ADMISSION, kind, metadata, spec });
  await cluster.create(
    manifest("ValidatingAdmissionPolicy", { matchConstraints: { resourceRules }, validations }),
    manifest("ValidatingAdmissionPolicyBinding", { policyName: metadata.name, validationActions: ["Deny"] }),
  );
  await untilAdmissionIsCurrent(cluster.plane);
  return () => cluster.kubectl("delete", "validatingadmissionpolicybinding", metadata.name);
}

test("refusals that last stop only the nodes that need those writes, and all of them show (G7, G10)", async (t) => {
  const cluster = await simulate(t, {
    nodes: { locked: inPool("locked"), mute: {}, untaintable: {}, sound: {} },
    coordinator: { flags: ["--max-unavailable", "1"] },
  });
  await cluster.setPolicy(ofPool("locked"), "locked");
  const lift = await refuse(cluster, {
    leases: ["reboot-locked-0"],
    "nodereboots/status": ["mute"],
    nodes: ["untaintable"],
    configmaps: ["rota-state"],
    "rebootpolicies/status": ["default"],
  });
  const holders = cluster.record(() => cluster.slotHolders().length);
  const failures = async () => {
    const metrics = await (await fetch(`${cluster.coordinator.url}/metrics`)).text();
    return Number(/^rota_leader_failures (\d+)$/m.exec(metrics)?.[1]);
  };

  await cluster.stageUpdate(["locked", "mute"]);
  await expect
    .poll(() => cluster.why("locked")[0])
    .toMatchObject({ cause: "GrantRefused", message: expect.stringContaining("frozen") });
  await cluster.stageUpdate(["untaintable", "sound"]);
  await cluster.untilRolledOut("untaintable", "sound");

  expect(cluster.rebootOrder().sort()).toEqual(["sound", "untaintable"]);
  await expect.poll(() => said(cluster, "why", "locked")).toMatch(/cannot grant locked a slot: .*frozen/);
  await expect.poll(() => said(cluster, "why", "mute")).toMatch(/cannot grant mute a slot: .*frozen/);
  const doctor = await cluster.rota("doctor", "-o", "json");
  expect(doctor.exitCode).toBe(1);
  for (const job of ["in the ConfigMap rota-state", "write the status of policy default", "grant locked a slot"])
    expect(doctor.stdout).toContain(job);
  await expect.poll(failures).toBeGreaterThanOrEqual(3);

  await lift();
  await cluster.untilRolledOut();
  expect(Math.max(...holders)).toBe(1);
  // The refused write backs off, so the last turns can end before it is tried again.
  const soaked = async () => (await readState(cluster.api, namespace)).soaked;
  await expect.poll(soaked).toEqual([expect.stringContaining(NEW_VERSION)]);
  await expect.poll(() => said(cluster, "doctor")).toContain("No write is being refused");
  await expect.poll(failures).toBe(0);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a refusal shows again after a deposed leader's late write has replaced the list of failures (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: {} } });
  await refuse(cluster, { "rebootpolicies/status": ["default"] });
  await cluster.setPolicy({ priority: 1 });
  const key = { namespace, name: LEADER_LEASE };
  const shown = async () => failuresOn(await cluster.api.get(Leases, key)).map(({ message }) => message);
  const refusal = [expect.stringMatching(/cannot write the status of policy default: .*frozen/)];
  await expect.poll(shown).toEqual(refusal);

  expect(failuresOn(await cluster.api.patch(Leases, key, failuresPatch("deposed", [])))).toEqual([]);

  await expect.poll(shown).toEqual(refusal);
});

test("an unreadable slot, an oversized policy and a refused agent each stop only their own (G7, G10)", async (t) => {
  const cluster = await simulate(t, { nodes: { stuck: inPool("stuck"), big: inPool("big"), refused: {}, listed: {} } });
  const hosts = Array.from({ length: 4500 }, (_, index) => `ip-10-0-${index}.eu-central-1.compute.internal.example`);
  const among = (...more) => ({
    matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [...hosts, ...more] }],
  });
  await cluster.setPolicy({ priority: 1, nodeSelector: among("listed") }, "listed");
  await cluster.setPolicy({ ...ofPool("big"), drain: { skipPodSelector: among() } }, "big");
  await cluster.setPolicy(ofPool("stuck"), "stuck");
  const annotations = { [SLOT_GRANT]: '{"id":"x","policySpec":{},"pdbs":[],"nodeUid":"u"}' };
  const metadata = { namespace, name: "reboot-stuck-0", annotations };
  await cluster.api.create(Leases, { metadata, spec: { holderIdentity: "ghost" } });
  const lift = await refuse(
    cluster,
    { "nodereboots/status": ["refused"] },
    "rota-agent",
    "denied by audit.example.com",
  );

  cluster.host("refused").updateEngine.stage(NEW_VERSION);
  await cluster.stageUpdate(["stuck", "big", "listed"]);
  await expect.poll(() => causes(cluster, "refused")).toEqual(["StatusRefused"]);
  await cluster.untilRolledOut("listed");

  expect(cluster.rebootOrder()).toEqual(["listed"]);
  expect((await cluster.untilWaiting("stuck", "Stalled")).message).toContain("reboot-stuck-0 is unreadable");
  expect((await cluster.untilWaiting("big", "InvalidPolicy")).message).toMatch(/spec.drain.skipPodSelector.* 32 KiB/);
  for (const command of [["why", "refused"], ["status"], ["doctor"]]) {
    const output = await said(cluster, ...command);
    expect(output).toContain("audit.example.com");
    if (command[0] !== "why") expect(output).toContain("reboot-stuck-0");
  }

  await lift();
  expect(await cluster.rota("release", "ghost", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilRolledOut("refused", "stuck");
});

test("an agent that may not accept its slot says why, and does not keep the slot (G7, G10)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await refuse(cluster, { leases: ["reboot-default-0"] }, "rota-agent", "denied by audit.example.com");

  await cluster.stageUpdate();

  expect((await cluster.untilWaiting("a", "BackOff")).message).toMatch(/cannot accept its slot: .*audit.example.com/);
  expect(cluster.slotHolders()).toEqual([]);
});

test("a pause holds however it is written, and fits into a rota-state that is full", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const metadata = { namespace, name: "rota-state" };
  const data = (state) => ({ "state.json": JSON.stringify(state) });
  const override = (size) => ({ nodes: ["n".repeat(size)], ignore: ["holds"], until: "2999-01-01T00:00:00Z" });
  const overrides = Array.from({ length: 1000 }, () => override(970));
  overrides.push(override(2 ** 20 - JSON.stringify({ overrides: [...overrides, override(0)] }).length - 10));
  await cluster.api.create(ConfigMaps, { metadata, data: data({ overrides }) });

  expect(await cluster.rota("pause", "--yes")).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining("rota-state was full"),
  });
  const { pauses, overrides: left } = await readState(cluster.api, namespace);
  expect([pauses.length, left.length]).toEqual([1, 1000]);
  await cluster.stageUpdate();
  await cluster.untilWaiting("a", "Paused");

  const since = new Date().toISOString();
  const written = [
    { reason: 4711, since },
    { policy: "", since },
  ];
  await cluster.api.patch(ConfigMaps, metadata, { data: data({ pauses: written }) });
  const named = [expect.stringContaining("pauses[0].reason"), expect.stringContaining("pauses[1].policy")];
  await expect.poll(() => cluster.why("a").map(({ message }) => message)).toEqual(named);
  expect(await said(cluster, "status")).toContain("paused: 4711");
  expect(await cluster.rota("resume", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilRolledOut();
});

test("a waiting Node that is deleted and registers again has a reason throughout (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { maxUnavailable: 0 } });
  const setFinalizers = (finalizers) => cluster.api.patch(NodeReboots, { name: "a" }, { metadata: { finalizers } });
  await cluster.stageUpdate();
  await cluster.untilWaiting("a", "NoBudget");
  await setFinalizers(["example.com/slow-collector"]);

  const { metadata, status } = cluster.node("a");
  await cluster.api.delete(Nodes, { name: "a" });
  await cluster.api.create(Nodes, { metadata: { name: "a", labels: metadata.labels }, status });
  await expect.poll(() => causes(cluster, "a")).toEqual(["RecordOutdated"]);
  expect(await said(cluster, "why", "a")).toContain("kubectl delete nodereboot a");

  await cluster.api.delete(NodeReboots, { name: "a" });
  await unless(setFinalizers(null), 404);
  await expect.poll(() => causes(cluster, "a")).toEqual(["ZeroBudget"]);
});

test.for([2 * HOUR, -2 * HOUR])(
  "a leader's Lease lasts its elapsed time, though the clock steps by %i ms",
  async (step, t) => {
    const { api } = await installedPlane(t);
    const start = Date.now();
    const spec = { holderIdentity: "dead", leaseDurationSeconds: 10, renewTime: microTime(start) };
    await api.create(Leases, { metadata: { namespace, name: LEADER_LEASE }, spec });
    // Time passes only in sleeps, a second at a time, and the step comes three seconds after the Lease has been read.
    let elapsed = 0;
    const clock = {
      now: () => start + elapsed + (elapsed >= 3000 ? step : 0),
      monotonic: () => elapsed,
      sleep: async (duration, signal) => {
        await new Promise((resolve) => setTimeout(resolve, 20));
        if (!election.problem && !signal.aborted) elapsed += Math.min(duration, 1000);
      },
    };
    const election = new Election({ api, clock, namespace, log: pino({ enabled: false }) }, "standby");
    const over = new AbortController();
    let ledAt: number | undefined;

    await election.run(() => {
      ledAt = elapsed;
      over.abort();
    }, over.signal);

    expect(ledAt).toBe(10_000);
  },
);
