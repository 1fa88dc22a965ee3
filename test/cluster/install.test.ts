import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { V1Deployment } from "@kubernetes/client-node";
import { expect, type TestContext, test } from "vitest";
import { DEFAULT_NAMESPACE as namespace } from "../../shared/api/names.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { Cluster } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { CHART, helm, IMAGE_VALUES, renderChart } from "../rig/helm.ts";
import { install, untilAdmissionIsCurrent } from "../rig/install.ts";
import { tempFolder } from "../rig/janitor.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { closeAfter } from "../rig/simulate.ts";
import { kubernetesMinor, OLDEST } from "../rig/versions.ts";

const CRITICAL = {
  scopeName: "PriorityClass",
  operator: "In",
  values: ["system-node-critical", "system-cluster-critical"],
};

/** As on GKE, a critical pod needs a quota. As on a hardened cluster, a namespace is restricted unless it says otherwise. */
function strictAdmission(): string[] {
  const plugin = (name: string, apiVersion: string, settings: object) => ({
    name,
    configuration: { apiVersion, kind: `${name}Configuration`, ...settings },
  });
  const apiVersion = "apiserver.config.k8s.io/v1";
  const plugins = [
    plugin("ResourceQuota", apiVersion, { limitedResources: [{ resource: "pods", matchScopes: [CRITICAL] }] }),
    plugin("PodSecurity", "pod-security.admission.config.k8s.io/v1", {
      defaults: { enforce: "restricted" },
      exemptions: { namespaces: ["default"] },
    }),
  ];
  const file = join(tempFolder("admission"), "admission.json");
  writeFileSync(file, JSON.stringify({ apiVersion, kind: "AdmissionConfiguration", plugins }));
  return [`--admission-control-config-file=${file}`];
}

/** The steps of docs/install.md. */
async function byHelm(plane: ControlPlane): Promise<void> {
  await plane.kubectl(["create", "namespace", namespace]);
  await plane.kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/enforce=privileged"]);
  await helm(["install", "rota", CHART, "--kubeconfig", plane.kubeconfig], IMAGE_VALUES);
  await untilAdmissionIsCurrent(plane);
}

/** What admission says to the pod of one of the chart's workloads, in a namespace of the test's. */
async function admissionOf({ api }: Cluster, name: string, where: string): Promise<string> {
  const workload = (await renderChart()).find((one) => one.metadata.name === name && one.spec?.template);
  const spec = (workload as V1Deployment).spec?.template.spec;
  const pod = { metadata: { name, namespace: where }, spec: { ...spec, serviceAccountName: "default" } };
  return api.create(Pods, pod).then(
    () => "admitted",
    (error) => error.message,
  );
}

async function rollOut(installer: (plane: ControlPlane) => Promise<void>, t: TestContext): Promise<Cluster> {
  const plane = await ControlPlane.start({ flags: { apiServer: strictAdmission() } });
  t.onTestFinished(() => plane.stop());
  const { gitVersion } = JSON.parse(await plane.kubectl(["get", "--raw", "/version"]));
  expect(gitVersion).toContain(`v${kubernetesMinor()}.`);
  await installer(plane);
  const cluster = closeAfter(t, await Cluster.on(plane));
  await cluster.setPolicy({ maxUnavailable: "1" });
  await Promise.all([cluster.startCoordinator(), cluster.addMachine("a"), cluster.addMachine("b")]);
  await cluster.statefulSet("db", { localDisks: ["a", "b"] });
  await cluster.pdb("db", { maxUnavailable: 1 });
  const members = cluster.record(() => cluster.serving("db"));

  await cluster.stageUpdate();
  await cluster.untilRolledOut();

  expect(members).toEqual([2, 1, 2, 1, 2]);
  for (const { name, version, reboots } of cluster.hosts) {
    expect(version).toBe(NEW_VERSION);
    expect(reboots).toMatchObject([{ cordoned: true, slotHolders: [name] }]);
  }
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  await expect.poll(() => podsNamed(cluster, "rota-coordinator-")).toHaveLength(2);
  return cluster;
}

function podsNamed({ mirror }: Cluster, prefix: string) {
  return [...mirror.pods.items.values()].filter(({ metadata }) => metadata.name.startsWith(prefix));
}

test("the oldest Kubernetes that is tested is the oldest that the chart claims", () => {
  expect(readFileSync(join(REPO_ROOT, CHART, "Chart.yaml"), "utf8")).toContain(`kubeVersion: ">=${OLDEST}.0-0"`);
});

test("installed by kustomize under strict admission, Rota rolls, and only its agent needs privileges", async (t) => {
  const cluster = await rollOut(install, t);

  await cluster.namespace("restricted");
  expect(await admissionOf(cluster, "rota-coordinator", "restricted")).toContain("insufficient quota");
  await cluster.create({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "critical", namespace: "restricted" },
    spec: { scopeSelector: { matchExpressions: [CRITICAL] } },
  });
  await expect.poll(() => admissionOf(cluster, "rota-coordinator", "restricted")).toBe("admitted");
  expect(await admissionOf(cluster, "rota-cleanup", "restricted")).toBe("admitted");
  expect(await admissionOf(cluster, "rota-agent", "restricted")).toMatch(/violates PodSecurity.*hostPath/);
});

test("installed by Helm under strict admission, Rota rolls, and its uninstall hook gets a pod", async (t) => {
  const cluster = await rollOut(byHelm, t);

  const uninstalling = helm(["uninstall", "rota", "--kubeconfig", cluster.plane.kubeconfig]);
  const hook = await cluster.until("the hook has a pod", () => podsNamed(cluster, "rota-cleanup-")[0]);
  cluster.behave(hook.metadata.name, { finished: "Succeeded" });
  await uninstalling;

  expect(await cluster.kubectl("get", "resourcequotas", "--all-namespaces", "--output=name")).toBe("");
});
