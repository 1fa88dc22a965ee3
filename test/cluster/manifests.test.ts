import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { PolicySpec } from "../../shared/api/policy.ts";
import { ServiceAccounts } from "../../shared/kube/resources.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { CHART, renderChart } from "../rig/helm.ts";
import { installedPlane } from "../rig/simulate.ts";
import { until } from "../rig/wait.ts";
import { rebootPolicy } from "../rig/workloads.ts";

const APPLY = ["apply", "--dry-run=server", "--validate=strict", "-f", "-"];

function filesIn(folder: string, ending: RegExp): string[] {
  const names = readdirSync(join(REPO_ROOT, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => ending.test(name)).map((name) => join(folder, name));
}

/** Where its keys could also be a policy's, a block says so with the comment `# values.yaml`. */
function isChartValues(text: string, value: object): boolean {
  const defaults = parse(readFileSync(join(REPO_ROOT, CHART, "values.yaml"), "utf8"));
  return (
    text.includes("# values.yaml") || Object.keys(value).some((key) => key in defaults && !(key in PolicySpec.shape))
  );
}

/** Each example file, and each fenced yaml block of the manual, with where it is. */
function examples(): { place: string; text: string }[] {
  const read = (path: string) => readFileSync(join(REPO_ROOT, path), "utf8");
  const blocks = [
    ...readdirSync(REPO_ROOT).filter((name) => name.endsWith(".md")),
    ...filesIn("docs", /\.md$/),
  ].flatMap((path) =>
    [...read(path).matchAll(/^ *```ya?ml\n(.*?)^ *```/gms)].map(({ 1: text = "", index, input }) => ({
      place: `${path}:${input.slice(0, index).split("\n").length}`,
      text,
    })),
  );
  return [...filesIn("manifests/examples", /\.ya?ml$/).map((path) => ({ place: path, text: read(path) })), ...blocks];
}

test("the API server accepts every YAML example in the manual and in manifests/examples", async (t) => {
  const plane = await installedPlane(t);
  const namespaces = new Set([undefined, "default", "kube-system", "rota-system"]);

  /** A block is whole objects, values for the chart, or else the spec of a policy or a part of it. */
  async function check(text: string): Promise<void> {
    const items = [];
    for (const document of parseAllDocuments(text)) {
      if (document.errors[0]) throw document.errors[0];
      const value = document.toJS();
      if (!value || value.variant || value.kind === "Kustomization") continue; // Not for the API server.
      if (value.kind) items.push(value);
      else if (isChartValues(text, value)) await renderChart(value);
      else items.push(rebootPolicy("example", value.spec ?? value));
    }
    for (const { metadata } of items.filter(({ metadata }) => !namespaces.has(metadata?.namespace))) {
      namespaces.add(metadata.namespace);
      await plane.kubectl(["create", "namespace", metadata.namespace]);
      const account = { name: "default", namespace: metadata.namespace };
      await until("the namespace admits pods", () => plane.api.get(ServiceAccounts, account));
    }
    if (items.length > 0) await plane.kubectl(APPLY, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  }

  const all = examples();
  const problems: string[] = [];
  for (const { place, text } of all) {
    await check(text).catch((error) => problems.push(`${place}: ${error.stderr ?? error.message}`));
  }
  expect(all.map(({ place }) => place)).toContain("manifests/examples/default.yaml");
  expect(problems).toEqual([]);
});

test("a bad policy is refused at kubectl apply, with the field and the right form", async (t) => {
  const plane = await installedPlane(t);
  const cases: [spec: object, message: RegExp][] = [
    [{ drain: { timeout: "15" } }, /spec\.drain\.timeout.*a duration with a unit/],
    [{ minInterval: "-5m" }, /spec\.minInterval.*a duration with a unit/],
    [{ soak: { minDuration: 300 } }, /spec\.soak\.minDuration.*string/],
    [{ maxUnavailable: -1 }, /spec\.maxUnavailable.*0 or more/],
    [{ maxUnavailable: "150%" }, /spec\.maxUnavailable.*percentage/],
    [{ maxStalled: -1 }, /spec\.maxStalled.*greater than or equal to 0/],
    [{ maxUnavaliable: 2 }, /unknown field "spec\.maxUnavaliable"/],
    [{ drain: { mode: "Force" } }, /spec\.drain\.mode.*"Evict", "Skip"/],
    [{ windows: [{ start: "25:00", duration: "1h" }] }, /spec\.windows\[0\]\.start.*0:00 to 23:59/],
    [{ windows: [{ duration: "1h" }] }, /spec\.windows\[0\].*exactly one of start and schedule/],
    [{ hooks: { afterReboot: [{ exec: "../bin/sh" }] } }, /afterReboot\[0\]\.exec.*without a path/],
    [{ hooks: { beforeReboot: [{ annotation: "rota.dev/hold" }] } }, /annotation.*because Rota clears it/],
  ];
  for (const [spec, message] of cases) {
    const answer = await plane.kubectl(APPLY, JSON.stringify(rebootPolicy("bad", spec))).catch(({ stderr }) => stderr);
    expect.soft(answer).toMatch(message);
  }
});
