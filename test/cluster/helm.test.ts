import type { V1PodSpec } from "@kubernetes/client-node";
import { expect, test } from "vitest";
import { VERSION } from "../../cli/version.ts";
import { DEFAULT_SPARE_IMAGE, DEFAULT_NAMESPACE as namespace, SPARE } from "../../shared/api/names.ts";
import { readState } from "../../shared/api/state.ts";
import { Leases, NodeReboots, Pods, RebootPolicies } from "../../shared/kube/resources.ts";
import { placeholderFor } from "../../shared/marks/placeholder.ts";
import { bundle } from "../rig/bundle.ts";
import { Cluster, runRota } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { earlierRelease, LAST_RELEASE } from "../rig/earlier-release.ts";
import { CHART, helm, IMAGE_VALUES } from "../rig/helm.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";

const HOOK = "example.com/drained";

test("helm upgrades the last release's CRDs and image in mid-turn, and uninstalls in mid-turn without leaving a mark or losing a halt", async (t) => {
  const earlier = await earlierRelease(LAST_RELEASE);
  const plane = await ControlPlane.start();
  t.onTestFinished(() => plane.stop());
  const target = ["--kubeconfig", plane.kubeconfig];
  await helm(["install", "rota", earlier.chart, "--create-namespace", ...target], {
    ...IMAGE_VALUES,
    allowReaping: true,
  });
  await untilAdmissionIsCurrent(plane);
  const cluster = await Cluster.on(plane);
  t.onTestFinished(() => cluster.close());
  t.onTestFailed(() => console.log(cluster.processes.map((daemon) => daemon.tail(30)).join("\n")));
  await cluster.setPolicy({ hooks: { afterDrain: [{ annotation: HOOK }] } });
  await (await cluster.startCoordinator()).kill();
  cluster.coordinator.use(earlier.program).start();
  const a = await cluster.addMachine("a", { startAgent: false });
  a.agent.use(earlier.program).start();
  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");
  const useNewValue = () =>
    cluster.setPolicy(
      { drain: { surge: { noRoomPolicy: "Reduce" } }, nodeSelector: { matchLabels: { no: "node" } } },
      "newer",
    );
  await expect(useNewValue()).rejects.toThrow("noRoomPolicy");

  const oldPod = a.agentPod?.metadata.uid;
  await helm(["upgrade", "rota", CHART, "--reuse-values", ...target], {});
  await expect.poll(useNewValue).toBeUndefined();
  const kept = ["resourcequota/rota-critical-pods", "clusterrolebinding/rota-reaping"];
  expect((await cluster.kubectl("get", ...kept, "--namespace", namespace, "-o", "name")).split("\n")).toHaveLength(2);
  const newPod = await cluster.until(
    "the agent's pod is replaced",
    () => a.agentPod?.metadata.uid !== oldPod && a.agentPod,
  );
  // Under the same tag, a node would keep the image that it has cached.
  expect((newPod.spec as V1PodSpec).containers[0]?.image).toBe(`${IMAGE_VALUES.image.repository}:${VERSION}`);
  await a.agent.stop();
  await a.agent.renewToken(newPod);
  await cluster.coordinator.stop();
  for (const process of [a.agent, cluster.coordinator]) process.use(await bundle()).start();
  await cluster.annotate("a", { [HOOK]: "true" });
  await cluster.untilRolledOut("a");
  expect(cluster.status("a").history).toMatchObject([{ outcome: "Completed" }]);
  expect(a.reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);

  await cluster.rota("halt", "--os-version", "9999.0.0", "--yes");
  await cluster.rota("pause", "newer", "--yes");
  await cluster.rota("request", "a", "--ignore", "windows", "--yes");
  await cluster.untilAsked("a", "AfterDrain");
  expect(cluster.leftoverMarks()).toContain("node/a: cordon");
  // A running coordinator would delete a placeholder that it does not need.
  await cluster.coordinator.stop();
  const settings = { namespace: SPARE, image: DEFAULT_SPARE_IMAGE };
  await plane.api.create(Pods, placeholderFor({ uid: "web", node: "a" }, { requests: { cpu: "100" } }, settings));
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
  expect(await plane.api.list(Pods, { namespace: SPARE })).toEqual([]);
  expect(await plane.api.list(NodeReboots)).toEqual([]);
  expect(await plane.api.list(RebootPolicies)).toHaveLength(2);
  const kinds = "daemonsets,deployments,jobs,serviceaccounts,clusterroles,validatingadmissionpolicies";
  // With `-o name`, 1.30 prints an empty list of admission policies as if it were one.
  const names = "jsonpath={.items[*].metadata.name}";
  expect(await cluster.kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/name=rota", "-o", names)).toBe("");
  expect(a.reboots).toHaveLength(1);

  await cluster.kubectl("wait", "--for=delete", `namespace/${SPARE}`, "--timeout=60s");
  await helm(["install", "rota", CHART, ...target], IMAGE_VALUES);
  expect(await readState(plane.api, namespace)).toMatchObject({
    halts: [{ version: "9999.0.0" }],
    pauses: [{ policy: "newer" }],
    overrides: [],
  });
  await cluster.kubectl("delete", "rebootpolicies", "--all");
  await cluster.rota("cleanup", "--yes");
  expect(await readState(plane.api, namespace)).toMatchObject({ halts: [], pauses: [] });
});
