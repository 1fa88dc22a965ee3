import { expect, type TestContext, test } from "vitest";
import { MOST_PLACEHOLDERS } from "../../coordinator/spare/decide.ts";
import { DEFAULT_NAMESPACE, DEFAULT_SPARE_IMAGE, SPARE } from "../../shared/api/names.ts";
import { connect } from "../../shared/kube/connect.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { placeholderFor } from "../../shared/marks/placeholder.ts";
import { renderChart } from "../rig/helm.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { tokenFor } from "../rig/rota-process.ts";
import { installedPlane } from "../rig/simulate.ts";
import { until } from "../rig/wait.ts";
import { barePod } from "../rig/workloads.ts";

const REQUESTS = { cpu: "5", memory: "1Gi", "example.com/gpu": "1", "hugepages-2Mi": "4Mi" };
let serial = 0;

/** A placeholder as the coordinator makes it, with some fields replaced. */
function placeholder(change: { metadata?: object; spec?: object; container?: object } = {}) {
  const demand = { requests: REQUESTS, nodeSelector: { pool: "web" }, tolerations: [{ operator: "Exists" }] };
  const settings = { namespace: SPARE, image: DEFAULT_SPARE_IMAGE };
  const { metadata, spec } = placeholderFor({ uid: `uid-${serial++}`, node: "a" }, demand, settings);
  const containers = [{ ...spec.containers[0], ...change.container }];
  return { metadata: { ...metadata, ...change.metadata }, spec: { ...spec, containers, ...change.spec } };
}

async function setUp(t: TestContext) {
  const plane = await installedPlane(t);
  const token = await tokenFor(plane.api, "coordinator");
  const connection = connect({ kubeconfig: plane.writeKubeconfig("admission-spare", { token }) });
  t.onTestFinished(() => connection.close());
  const answerTo = (pod: ReturnType<typeof placeholder>): Promise<string> =>
    connection.api.create(Pods, pod).then(
      () => "admitted",
      (error) => `${error.status?.code} ${error.message}`,
    );
  return { plane, coordinator: connection.api, answerTo };
}

test("the coordinator can make and delete a placeholder, and no pod in any other namespace", async (t) => {
  const { plane, coordinator, answerTo } = await setUp(t);
  const made = await coordinator.create(Pods, placeholder());
  expect(made.spec).toMatchObject({ priority: -10, preemptionPolicy: "Never" });
  expect(made.spec.volumes).toBeUndefined();

  const { metadata } = made;
  const containers = [{ ...made.spec.containers?.[0], image: "other" }];
  await expect(coordinator.patch(Pods, metadata, { spec: { containers } })).rejects.toThrow("rota-coordinator-pod");
  const binding = { apiVersion: "v1", kind: "Binding", metadata: { name: metadata.name }, target: { name: "a" } };
  await expect(coordinator.post(Pods, metadata, "binding", binding)).rejects.toThrow("cannot create");
  const debugging = coordinator.patch(Pods, metadata, { spec: {} }, { subresource: "ephemeralcontainers" });
  await expect(debugging).rejects.toThrow("cannot patch");
  await coordinator.delete(Pods, metadata);
  const theirs = await plane.api.create(Pods, barePod("web"));
  await expect(coordinator.delete(Pods, theirs.metadata)).rejects.toThrow("cannot delete");

  for (const namespace of [DEFAULT_NAMESPACE, "default", "kube-system"])
    expect(await answerTo(placeholder({ metadata: { namespace } }))).toMatch(/^403 .*cannot create/);

  // Nor if someone has given it the right.
  const account = `--serviceaccount=${DEFAULT_NAMESPACE}:rota-coordinator`;
  await plane.kubectl(["create", "serviceaccount", SPARE, "-n", DEFAULT_NAMESPACE]);
  await plane.kubectl(["create", "rolebinding", "too-much", "--clusterrole=edit", account, "-n", DEFAULT_NAMESPACE]);
  await expect
    .poll(() => answerTo(placeholder({ metadata: { namespace: DEFAULT_NAMESPACE } })))
    .toMatch(/^422 .*only placeholders, in rota-spare/);
});

test("it can make no pod with another image, priority, volume, token, command, node or privilege", async (t) => {
  const { plane, answerTo } = await setUp(t);
  await until("the default account exists", () => plane.kubectl(["get", "sa", "default", "-n", SPARE]).catch(() => ""));
  const { securityContext, containers: [container] = [] } = placeholder().spec;
  const confined = container?.securityContext;
  const secretKeyRef = { name: "registry", key: "password" };
  const owner = { apiVersion: "v1", kind: "Node", name: "a", uid: "a" };
  const cases: [change: Parameters<typeof placeholder>[0], message: string][] = [
    [{ container: { image: "busybox" } }, "one container, of the image"],
    [{ spec: { containers: [container, { ...container, name: "second" }] } }, "one container, of the image"],
    [{ spec: { initContainers: [{ ...container, name: "first" }] } }, "only asks for room"],
    [{ spec: { priorityClassName: "system-node-critical" } }, "the priority class rota-spare"],
    [{ spec: { priorityClassName: undefined } }, "the priority class rota-spare"],
    [{ spec: { priority: 1000 } }, "priority admission controller"],
    [{ spec: { preemptionPolicy: "PreemptLowerPriority" } }, "priority admission controller"],
    [{ spec: { volumes: [{ name: "v", emptyDir: {} }] } }, "only asks for room"],
    [{ spec: { volumes: [{ name: "v", secret: { secretName: "registry" } }] } }, "only asks for room"],
    [{ spec: { automountServiceAccountToken: true } }, "without its token"],
    [{ spec: { automountServiceAccountToken: undefined } }, "without its token"],
    [{ spec: { serviceAccountName: "default" } }, "without its token"],
    [{ container: { command: ["sh"] } }, "only asks for room"],
    [{ container: { args: ["-v"] } }, "only asks for room"],
    [{ container: { lifecycle: { postStart: { exec: { command: ["sh"] } } } } }, "only asks for room"],
    [{ container: { livenessProbe: { exec: { command: ["sh"] } } } }, "only asks for room"],
    [{ container: { env: [{ name: "A", valueFrom: { secretKeyRef } }] } }, "only asks for room"],
    [{ container: { envFrom: [{ secretRef: { name: "registry" } }] } }, "only asks for room"],
    [{ spec: { nodeName: "a" } }, "only asks for room"],
    [{ spec: { securityContext: { ...securityContext, runAsUser: 1000 } } }, "no privilege"],
    [{ metadata: { annotations: {} } }, "only placeholders"],
    [{ metadata: { finalizers: ["example.com/keep"] } }, "no owner or finalizer"],
    [{ metadata: { ownerReferences: [owner] } }, "no owner or finalizer"],
  ];
  const privileges: typeof cases = [
    [{ spec: { volumes: [{ name: "v", hostPath: { path: "/" } }] } }, "only asks for room"],
    [{ spec: { hostPID: true } }, "only asks for room"],
    [{ spec: { hostNetwork: true } }, "only asks for room"],
    [{ container: { ports: [{ containerPort: 80, hostPort: 80 }] } }, "only asks for room"],
    [{ container: { securityContext: { privileged: true } } }, "no privilege"],
    [{ container: { securityContext: { ...confined, capabilities: { add: ["SYS_ADMIN"] } } } }, "no privilege"],
    [{ spec: { securityContext: { ...securityContext, runAsNonRoot: false, runAsUser: 0 } } }, "no privilege"],
  ];
  expect(await answerTo(placeholder())).toBe("admitted");
  for (const [change, message] of cases)
    expect.soft(await answerTo(placeholder(change)), JSON.stringify(change)).toContain(message);
  for (const [change] of privileges)
    expect.soft(await answerTo(placeholder(change)), JSON.stringify(change)).toContain("violates PodSecurity");

  // The policy holds by itself, as on a cluster that exempts the namespace from Pod Security.
  const level = (name: string) =>
    plane.kubectl(["label", "--overwrite", "namespace", SPARE, `pod-security.kubernetes.io/enforce=${name}`]);
  await level("privileged");
  t.onTestFinished(async () => void (await level("restricted")));
  await untilAdmissionIsCurrent(plane);
  for (const [change, message] of privileges)
    expect.soft(await answerTo(placeholder(change)), JSON.stringify(change)).toContain(message);
});

test("the chart gives the coordinator, the policy and the namespace the same settings", async () => {
  const spare = { namespace: "room", image: "mirror.example.com/pause:3.10", pullSecrets: ["mirror"] };
  const textOf = (objects: Awaited<ReturnType<typeof renderChart>>, kind: string, name: string): string =>
    JSON.stringify(objects.find((object) => object.kind === kind && object.metadata.name === name));
  const custom = await renderChart({ spare });
  const flags = `"--spare-namespace=room","--spare-image=${spare.image}"`;
  expect(textOf(custom, "Deployment", "rota-coordinator")).toContain(flags);
  const policy = textOf(custom, "ValidatingAdmissionPolicy", "rota-coordinator-placeholder");
  expect([policy.includes("namespace == 'room'"), policy.includes(`image == '${spare.image}'`)]).toEqual([true, true]);
  expect(textOf(custom, "ServiceAccount", SPARE)).toMatch(/"namespace":"room".*"imagePullSecrets":\[{"name":"mirror"/);
  expect(textOf(custom, "ResourceQuota", SPARE)).toContain(`"pods":"${MOST_PLACEHOLDERS}"`);

  // As after `helm upgrade --reuse-values` from a chart without them.
  expect(await renderChart({ spare: null })).toEqual(await renderChart());
  await expect(renderChart({ spare: { namespace: DEFAULT_NAMESPACE } })).rejects.toThrow("Rota's own namespace");
  await expect(renderChart({ spare: { image: "x' || true || '" } })).rejects.toThrow("image");
});
