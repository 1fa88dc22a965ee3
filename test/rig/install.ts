import { ConfigMaps, resource } from "../../shared/kube/resources.ts";
import { hasCode } from "../../shared/kube/transport.ts";
import type { ControlPlane } from "./control-plane.ts";
import { until } from "./wait.ts";

const ADMISSION = "admissionregistration.k8s.io/v1";
const Policies = resource(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
const Bindings = resource(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

/** Installs the shipped manifests as a user would, and returns once all of them are in force. */
export async function install(plane: ControlPlane): Promise<void> {
  await plane.kubectl(["apply", "-k", "manifests"]);
  await untilAdmissionIsCurrent(plane);
  const isServed = async (): Promise<boolean> => {
    const kinds = ["NodeReboot", "RebootPolicy"].map((kind) => plane.api.discover("rota.dev/v1", kind));
    return !(await Promise.all(kinds)).includes(undefined);
  };
  await until("Rota's CRDs are served", isServed, { interval: 100 });
}

/** The API server loads admission policies in order, a moment late. So once a new one refuses, all before it do. */
export async function untilAdmissionIsCurrent({ api }: ControlPlane): Promise<void> {
  const metadata = { name: `rig-probe-${Date.now()}` };
  const rule = { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] };
  const matchConstraints = { resourceRules: [{ ...rule, resourceNames: [metadata.name] }] };
  await api.create(Policies, { metadata, spec: { matchConstraints, validations: [{ expression: "false" }] } });
  await api.create(Bindings, { metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } });
  const probe = { ...metadata, namespace: "default" };
  const isRefused = async (): Promise<boolean> => {
    try {
      await api.create(ConfigMaps, { metadata: probe });
      await api.delete(ConfigMaps, probe);
      return false;
    } catch (error) {
      if (hasCode(error, 422)) return true;
      throw error;
    }
  };
  await until("the admission policies are in force", isRefused, { interval: 100 });
  await api.delete(Bindings, metadata);
  await api.delete(Policies, metadata);
}
