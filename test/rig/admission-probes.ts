// The API server loads each kind of admission object in order, a moment late. So once a new one refuses a request,
// every earlier change to that kind is in force.
import { randomUUID } from "node:crypto";
import { messageOf } from "../../shared/errors.ts";
import type { Api } from "../../shared/kube/api.ts";
import { ConfigMaps, type Resource, resource } from "../../shared/kube/resources.ts";
import type { ControlPlane } from "./control-plane.ts";
import { until } from "./wait.ts";

export const ADMISSION = "admissionregistration.k8s.io/v1";
const Policies = resource(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
const Bindings = resource(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");
const RULE = { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] };

export async function untilAdmissionIsCurrent({ api }: ControlPlane): Promise<void> {
  const metadata = { name: `rig-probe-${randomUUID()}` };
  const matchConstraints = { resourceRules: [{ ...RULE, resourceNames: [metadata.name] }] };
  const validations = [{ expression: "false", message: "rigProbe" }];
  await api.create(Policies, { metadata, spec: { matchConstraints, validations } });
  await api.create(Bindings, { metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } });
  await untilRefused(api, metadata.name);
  await api.delete(Bindings, metadata);
  await api.delete(Policies, metadata);
}

export async function untilWebhooksAreCurrent({ api, url }: ControlPlane, kind: Resource): Promise<void> {
  const metadata = { name: `rig-probe-${randomUUID()}` };
  const webhook = {
    name: "probe.rig.example.com",
    rules: [RULE],
    // A condition that cannot be evaluated refuses the request, so nothing is ever called.
    matchConditions: [{ name: "probe", expression: `request.name == '${metadata.name}' && object.rigProbe` }],
    clientConfig: { url },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  await api.create(kind, { metadata, webhooks: [webhook] });
  await untilRefused(api, metadata.name);
  await api.delete(kind, metadata);
}

async function untilRefused(api: Api, name: string): Promise<void> {
  const metadata = { name, namespace: "default" };
  const isRefused = async (): Promise<boolean> => {
    try {
      await api.create(ConfigMaps, { metadata });
      await api.delete(ConfigMaps, metadata);
      return false;
    } catch (error) {
      // What has just been deleted may still refuse it first.
      return messageOf(error).includes("rigProbe");
    }
  };
  await until("admission is up to date", isRefused, { interval: 100 });
}
