import { execa } from "execa";
import { stringify } from "yaml";
import { crds } from "../shared/api/crds.ts";
import { DEFAULT_NAMESPACE } from "../shared/api/names.ts";
import { binary, REPO_ROOT } from "../test/rig/binaries.ts";

const FROM_SCHEMAS = "# Generated from shared/api by `npm run generate`. Do not edit.\n";
const FROM_CHART = "# Generated from manifests/chart by `npm run generate`. Do not edit.\n";
/** No registry can have a name under .invalid, so a base whose image was not replaced pulls no stranger's. */
const UNSERVED_IMAGE = "registry.invalid/rota";

/** The CRDs are templates, because Helm never upgrades what is in a chart's crds folder. */
export function chartCrds(): Record<string, string> {
  const documents = crds.map((crd) => {
    const { metadata } = crd as { metadata: object };
    // Deleting a CRD would delete every policy with it.
    const kept = { ...crd, metadata: { ...metadata, annotations: { "helm.sh/resource-policy": "keep" } } };
    return stringify(kept, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" });
  });
  return { "manifests/chart/templates/crds.yaml": FROM_SCHEMAS + documents.join("---\n").replaceAll("{{", '{{"{{"}}') };
}

export async function kustomizeBase(): Promise<Record<string, string>> {
  const namespace = {
    apiVersion: "v1",
    kind: "Namespace",
    // The agent mounts host paths, which the stricter Pod Security levels refuse.
    metadata: { name: DEFAULT_NAMESPACE, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
  };
  const documents = await render([]);
  const isCrd = (document: string): boolean => /^kind: CustomResourceDefinition$/m.test(document);
  const reaping = await render(["--set=allowReaping=true", "--show-only=templates/reaping-rbac.yaml"]);
  return {
    "manifests/kustomization.yaml": kustomization(["generated/crds.yaml", "generated/rota.yaml"]),
    "manifests/generated/crds.yaml": file(documents.filter(isCrd)),
    "manifests/generated/rota.yaml": file([stringify(namespace), ...documents.filter((one) => !isCrd(one))]),
    "manifests/reaping/kustomization.yaml": kustomization(["rbac.yaml"]),
    "manifests/reaping/rbac.yaml": file(reaping),
  };
}

/** Sorted, and without Helm's own comments, so that the output is the same from any version of Helm. */
async function render(flags: string[]): Promise<string[]> {
  const common = [`--namespace=${DEFAULT_NAMESPACE}`, "--kube-version=1.30.0", "--no-hooks"];
  const args = ["template", "rota", "manifests/chart", ...common, `--set=image.repository=${UNSERVED_IMAGE}`, ...flags];
  const { stdout } = await execa(await binary("helm"), args, { cwd: REPO_ROOT });
  const identity = (document: string): string => document.match(/^kind: .*\nmetadata:\n.*/m)?.[0] ?? "";
  return stdout
    .split(/^---$/m)
    .map((document) => `${document.replace(/^# (Source:|Generated from) .*\n/gm, "").trim()}\n`)
    .filter((document) => /^kind: /m.test(document))
    .sort((a, b) => (identity(a) < identity(b) ? -1 : 1));
}

function file(documents: string[]): string {
  return FROM_CHART + documents.join("---\n");
}

function kustomization(resources: string[]): string {
  return FROM_CHART + stringify({ apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources });
}
