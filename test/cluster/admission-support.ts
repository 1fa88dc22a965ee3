import { expect, type TestContext } from "vitest";
import * as names from "../../shared/api/names.ts";
import type { Api, Patch } from "../../shared/kube/api.ts";
import { connect } from "../../shared/kube/connect.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { Nodes, Pods } from "../../shared/kube/resources.ts";
import { tokenFor } from "../rig/rota-process.ts";
import { installedPlane } from "../rig/simulate.ts";
import { barePod } from "../rig/workloads.ts";

export const namespace = names.DEFAULT_NAMESPACE;
export const THEIR_TAINT = { key: "example.com/gpu", effect: "NoSchedule" };
export const a = { name: "a" };
export const podOn = (node: string) => ({ name: `web-${node}`, namespace: "default" });
export const annotations = (values: object): Patch => ({ metadata: { annotations: values } });
export const labels = (values: object): Patch => ({ metadata: { labels: values } });

/** Nodes a and b with a pod each, and clients with the real tokens of the coordinator and of a's agent. */
export async function setUp(t: TestContext) {
  const plane = await installedPlane(t);
  const admin = plane.api;
  const client = async (role: "agent" | "coordinator", pod?: Pod): Promise<Api> => {
    const token = await tokenFor(admin, role, pod);
    const connection = connect({ kubeconfig: plane.writeKubeconfig(`admission-${role}`, { token }) });
    t.onTestFinished(() => connection.close());
    return connection.api;
  };
  const theirs = { [names.HOLD]: "backup", "example.com/done": "true", "node.kubernetes.io/note": "x" };
  const spec = { taints: [THEIR_TAINT] };
  for (const name of ["a", "b"]) {
    await admin.create(Nodes, { metadata: { name, labels: { pool: "web" }, annotations: theirs }, spec });
    await admin.create(Pods, barePod(`web-${name}`, { annotations: theirs, spec: { nodeName: name } }));
  }
  const agentPod = barePod("agent", { namespace, spec: { nodeName: "a", serviceAccountName: "rota-agent" } });
  const agent = await client("agent", await admin.create(Pods, agentPod));
  return { plane, admin, agent, client };
}

/** 422 is an admission policy's refusal, and 403 is RBAC's. */
export async function refused(request: Promise<unknown>, code: 403 | 422, message = ""): Promise<void> {
  await expect(request).rejects.toMatchObject({ status: { code }, message: expect.stringContaining(message) });
}

export function evict(
  api: Api,
  node: string,
  eviction: { labels?: object; deleteOptions?: object } = {},
): Promise<unknown> {
  const { labels, deleteOptions } = { labels: { [names.DRAIN]: "true" }, ...eviction };
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { ...podOn(node), labels }, deleteOptions };
  return api.post(Pods, podOn(node), "eviction", body);
}
