import { expect, test } from "vitest";
import { ConfigMaps, Pods } from "../../shared/kube/resources.ts";
import { ADMISSION, untilAdmissionIsCurrent } from "../rig/admission-probes.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { borrowPlane } from "../rig/plane-pool.ts";
import { barePod } from "../rig/workloads.ts";

const metadata = { name: "leftover" };
const configMap = { metadata: { ...metadata, namespace: "default" } };
const rules = (resource: string) => [
  { apiGroups: [""], apiVersions: ["v1"], resources: [resource], operations: ["*"] },
];

function create(plane: ControlPlane, ...items: object[]): Promise<string> {
  return plane.kubectl(
    ["create", "--validate=false", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
}

async function addCustomResource(plane: ControlPlane): Promise<void> {
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const spec = { group: "example.com", scope: "Cluster", names: { kind: "Disk", plural: "disks" }, versions };
  const crd = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", spec };
  await create(plane, { ...crd, metadata: { name: "disks.example.com" } });
  await expect.poll(() => plane.api.discover("example.com/v1", "Disk")).toBeDefined();
  const disks = { apiVersion: "example.com/v1", kind: "Disk", plural: "disks" };
  await plane.api.create(disks, { metadata: { ...metadata, finalizers: ["example.com/keep"] } });
}

async function refusePodsAndConfigMaps(plane: ControlPlane): Promise<void> {
  const webhook = {
    name: "pods.example.com",
    rules: rules("pods"),
    matchConditions: [{ name: "fails", expression: "object.missing == 1" }],
    clientConfig: { url: plane.url },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const matchConstraints = { resourceRules: [{ ...rules("configmaps")[0], resourceNames: [metadata.name] }] };
  const items = [
    { kind: "MutatingWebhookConfiguration", webhooks: [webhook] },
    { kind: "ValidatingWebhookConfiguration", webhooks: [webhook] },
    { kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations: [{ expression: "false" }] } },
    { kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: metadata.name, validationActions: ["Deny"] } },
  ];
  await create(plane, ...items.map((item) => ({ apiVersion: ADMISSION, metadata, ...item })));
  await untilAdmissionIsCurrent(plane);
}

test("a control plane is as good as new after a test has added a CRD, webhooks and an admission policy", async (t) => {
  const fill = ({ api }: ControlPlane) =>
    Promise.all([api.create(Pods, barePod("web")), api.create(ConfigMaps, configMap)]);
  const first = await borrowPlane();
  try {
    await fill(first.plane);
    await addCustomResource(first.plane);
    await refusePodsAndConfigMaps(first.plane);
    await expect(first.plane.api.delete(ConfigMaps, configMap.metadata)).rejects.toThrow(metadata.name);
    await expect(first.plane.api.create(Pods, barePod("other"))).rejects.toThrow("missing");
  } finally {
    await first.giveBack();
  }

  const { plane, giveBack } = await borrowPlane();
  t.onTestFinished(giveBack);

  expect(plane.url).toBe(first.plane.url);
  // Each of these would be refused, or would find the first test's object.
  await fill(plane);
  await addCustomResource(plane);
});
