import { expect, test } from "vitest";
import { FLUO_PREFIX } from "../../shared/api/names.ts";
import { DaemonSets, resource } from "../../shared/kube/resources.ts";
import type { Cluster } from "../rig/cluster.ts";
import { runContainers } from "../rig/containers.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import * as build from "../rig/workloads.ts";
import { podOf, untilReason } from "./drain-support.ts";

const Deployments = resource("apps/v1", "Deployment", "deployments");

/** A hook as it would be written for FLUO, which knows nothing of Rota. */
function fluoHook(label: string): build.Manifest {
  const container = {
    name: "hook",
    image: "simulated",
    env: [{ name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
    command: ["sh", "-c", `kubectl annotate node "$NODE" --overwrite example.com/${label}=true && sleep 600`],
  };
  const spec = {
    nodeSelector: { [FLUO_PREFIX + label]: "true" },
    serviceAccountName: "hooks",
    containers: [container],
  };
  return build.daemonSet(label, { spec });
}

function fluoKeys(cluster: Cluster, kind: "labels" | "annotations"): Record<string, string> {
  const entries = Object.entries(cluster.node("a")?.metadata[kind] ?? {}).filter(([key]) =>
    key.startsWith(FLUO_PREFIX),
  );
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(FLUO_PREFIX.length), value]));
}

test("with --fluo-compat, FLUO's hooks, pause, status keys and hand-made requests work unchanged", async (t) => {
  const hooks = {
    beforeReboot: [{ annotation: "example.com/before-reboot" }],
    afterReboot: [{ annotation: "example.com/after-reboot" }],
  };
  const cluster = await simulate(t, { nodes: ["a"], machines: { agentFlags: ["--fluo-compat"] }, policy: { hooks } });
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name: "hooks" } };
  const account = { name: "hooks", namespace: "default" };
  await cluster.create(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    { ...rbac, kind: "ClusterRole", rules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get", "patch"] }] },
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      roleRef: { kind: "ClusterRole", name: "hooks" },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
    fluoHook("before-reboot"),
    fluoHook("after-reboot"),
  );
  for (const app of ["before-reboot", "after-reboot"]) runContainers(t, cluster, app, "hook");
  const cues = cluster.record(() => {
    const label = Object.keys(fluoKeys(cluster, "labels")).find((key) => key.endsWith("-reboot"));
    return label && `${label}, ${cluster.isCordoned("a") ? "cordoned" : "schedulable"}`;
  });

  await cluster.annotate("a", { [`${FLUO_PREFIX}reboot-paused`]: "true" });
  await cluster.stageUpdate();
  await untilReason(cluster, "a", "annotation/reboot-paused");
  await expect
    .poll(() => fluoKeys(cluster, "annotations"))
    .toMatchObject({
      "reboot-needed": "true",
      status: "UPDATE_STATUS_UPDATED_NEED_REBOOT",
      "new-version": NEW_VERSION,
    });
  expect(fluoKeys(cluster, "labels")).toMatchObject({ id: "flatcar", version: OLD_VERSION, "reboot-needed": "true" });

  await cluster.annotate("a", { [`${FLUO_PREFIX}reboot-paused`]: "false" });
  await cluster.untilRolledOut();
  expect(cues.filter(Boolean)).toEqual(["before-reboot, schedulable", "after-reboot, cordoned"]);
  await expect
    .poll(() => fluoKeys(cluster, "labels"))
    .toMatchObject({ version: NEW_VERSION, "reboot-needed": "false" });

  await cluster.annotate("a", { [`${FLUO_PREFIX}reboot-needed`]: "true" });
  expect(await cluster.untilTurnEnds("a", 2)).toMatchObject({ outcome: "Completed" });
  await expect
    .poll(() => fluoKeys(cluster, "annotations"))
    .toMatchObject({ "reboot-needed": "false", "reboot-ok": "false", "reboot-in-progress": "false" });
  expect(cluster.status("a").need).toBeUndefined();
  expect(cluster.host("a").reboots).toHaveLength(2);
});

test("a node waits while kured or FLUO runs, and not for an app that only shares a name with them (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const operator = { name: "flatcar-linux-update-operator", namespace: "reboot-coordinator" };
  await cluster.namespace(operator.namespace);
  await Promise.all([
    cluster.daemonSet("kured", { spec: { hostPID: true } }),
    cluster.deployment(operator.name, { namespace: operator.namespace }),
    cluster.deployment("lookalike", { labels: { name: operator.name } }),
  ]);

  await cluster.stageUpdate();
  const kured = await untilReason(cluster, "a", `pod/default/${podOf(cluster, "kured").metadata.name}`);
  expect(kured.code).toBe("RivalActive");
  await cluster.api.delete(DaemonSets, { name: "kured", namespace: "default" });
  await untilReason(cluster, "a", `pod/reboot-coordinator/${podOf(cluster, operator.name).metadata.name}`);
  expect(cluster.host("a").reboots).toEqual([]);
  await cluster.api.delete(Deployments, operator);
  await cluster.untilRolledOut();
});
