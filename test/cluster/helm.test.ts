import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { V1PodSpec } from "@kubernetes/client-node";
import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE as namespace } from "../../shared/api/names.ts";
import { Leases, NodeReboots, RebootPolicies } from "../../shared/kube/resources.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { Cluster, runRota } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { CHART, helm } from "../rig/helm.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { tempFolder } from "../rig/janitor.ts";

const HOOK = "example.com/drained";

/** The chart as an earlier release might have had it: its CRD lacks a field. */
function earlierChart(): string {
  const folder = tempFolder("chart");
  cpSync(join(REPO_ROOT, CHART), folder, { recursive: true });
  const crds = join(folder, "templates/crds.yaml");
  writeFileSync(crds, readFileSync(crds, "utf8").replace(/^( +)forceDeleteAfter:$/m, "$1retired:"));
  return folder;
}

test("helm installs, upgrades CRDs and agents in mid-turn, and uninstalls in mid-turn without leaving a mark", async (t) => {
  const plane = await ControlPlane.start();
  t.onTestFinished(() => plane.stop());
  const target = ["--kubeconfig", plane.kubeconfig];
  await helm(["install", "rota", earlierChart(), "--create-namespace", ...target]);
  await untilAdmissionIsCurrent(plane);
  const cluster = await Cluster.on(plane);
  t.onTestFinished(() => cluster.close());
  t.onTestFailed(() => console.log(cluster.processes.map((daemon) => daemon.tail(30)).join("\n")));
  await cluster.setPolicy({ hooks: { afterDrain: [{ annotation: HOOK }] } });
  await cluster.startCoordinator();
  await cluster.addMachine("a");
  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");
  const hasField = async () => (await cluster.kubectl("get", "crd", "-o", "json")).includes('"forceDeleteAfter":');
  expect(await hasField()).toBe(false);

  const a = cluster.host("a");
  const oldPod = a.agentPod?.metadata.uid;
  await helm(["upgrade", "rota", CHART, ...target], { logLevel: "debug" });
  expect(await hasField()).toBe(true);
  const newPod = await cluster.until(
    "the agent's pod is replaced",
    () => a.agentPod?.metadata.uid !== oldPod && a.agentPod,
  );
  await a.agent.stop();
  await a.agent.renewToken(newPod);
  a.agent.start();
  await cluster.annotate("a", { [HOOK]: "true" });
  await cluster.untilRolledOut("a");
  expect(cluster.status("a").history).toMatchObject([{ outcome: "Completed" }]);
  expect(a.reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);

  await cluster.requestReboot("a");
  await cluster.untilAsked("a", "AfterDrain");
  expect(cluster.leftoverMarks()).toContain("node/a: cordon");
  const uninstalling = helm(["uninstall", "rota", ...target]);
  // The only node is cordoned. The simulated kubelet runs no containers, so the test runs the pod's command.
  const hook = await cluster.until("the uninstall hook's pod is on the node", () =>
    cluster.mirror.podsOn("a").find(({ metadata }) => metadata.name.startsWith("rota-cleanup-")),
  );
  const token = await cluster.kubectl("create", "token", "rota-cleanup", "--namespace", namespace);
  const args = (hook.spec as V1PodSpec).containers[0]?.args ?? [];
  const result = await runRota(args, { KUBECONFIG: plane.writeKubeconfig("cleanup", { token }) });
  cluster.behave(hook.metadata.name, { finished: "Succeeded" });
  await uninstalling;
  expect(result.exitCode, result.stderr).toBe(0);

  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(await plane.api.list(Leases, { namespace })).toEqual([]);
  expect(await plane.api.list(NodeReboots)).toEqual([]);
  expect(await plane.api.list(RebootPolicies)).toHaveLength(1);
  const kinds = "daemonsets,deployments,jobs,serviceaccounts,clusterroles,validatingadmissionpolicies";
  expect(await cluster.kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/name=rota", "-o", "name")).toBe("");
  expect(a.reboots).toHaveLength(1);
});
