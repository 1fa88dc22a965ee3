import { execa } from "execa";
import { parseAllDocuments } from "yaml";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { binary, REPO_ROOT } from "./binaries.ts";
import { isolatedEnv } from "./daemon.ts";
import { kubernetesMinor } from "./versions.ts";
import type { Manifest } from "./workloads.ts";

export const CHART = "manifests/chart";
/** The value that the chart asks for. */
export const IMAGE_VALUES = { image: { repository: "localhost/rota" } };

/** Runs helm for Rota's namespace. It sees no cluster unless the arguments name a kubeconfig. Rejects if it fails. */
export async function helm(args: string[], values?: object): Promise<string> {
  const flags = [`--namespace=${DEFAULT_NAMESPACE}`, ...(values ? ["--values=-"] : [])];
  const options = { cwd: REPO_ROOT, env: isolatedEnv(), extendEnv: false, input: JSON.stringify(values ?? {}) };
  return (await execa(await binary("helm"), [...args, ...flags], options)).stdout;
}

export async function renderChart(values: object = {}, chart: string = CHART): Promise<Manifest[]> {
  const text = await helm(["template", "rota", chart, `--kube-version=${kubernetesMinor()}.0`], {
    ...IMAGE_VALUES,
    ...values,
  });
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}
