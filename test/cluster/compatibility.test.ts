import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { createProgram } from "../../cli/program.ts";
import { VERSION } from "../../cli/version.ts";
import * as names from "../../shared/api/names.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { bundle } from "../rig/bundle.ts";
import type { Cluster } from "../rig/cluster.ts";
import { earlierRelease, FIRST_RELEASE, LAST_RELEASE } from "../rig/earlier-release.ts";
import { CHART, renderChart } from "../rig/helm.ts";
import { tempFolder } from "../rig/janitor.ts";
import { lost, outlineCommands, outlineJson, outlineMetrics, outlineSchema } from "./interface-outlines.ts";
import { askAs, clusterRunning, setOwnPolicy, startAs, stopAll } from "./upgrade-support.ts";

const last = await earlierRelease(LAST_RELEASE);

function documentsAt(root: string, path: string) {
  return parseAllDocuments(readFileSync(join(root, path), "utf8")).map((document) => document.toJS());
}

function crdAt(root: string, kind: string) {
  return documentsAt(root, "manifests/generated/crds.yaml").find(({ spec }) => spec.names.kind === kind).spec;
}

test("today's version is no earlier release's, whose image a node may have cached", async () => {
  for (const { root } of [await earlierRelease(FIRST_RELEASE), last])
    expect(VERSION).not.toBe(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).version);
});

test("every command and flag of the last release is still there, and so is every key that it names", async () => {
  const earlier = await import(last.library);
  const keysIn = (constants: object) => Object.values(constants).filter((value) => typeof value === "string");

  // As the changelog says, variables now set only the daemons' flags and the connection's.
  const dropped = /^(?!agent |coordinator ).* is also ROTA_(?!KUBECONFIG$|CONTEXT$|NAMESPACE$)/;
  const promised = outlineCommands(earlier.createProgram()).filter((fact) => !dropped.test(fact));

  expect(lost(promised, outlineCommands(createProgram()))).toEqual([]);
  expect(lost(keysIn(earlier.names), keysIn(names))).toEqual([]);
});

test.for(["RebootPolicy", "NodeReboot"])("every field and choice of its %s is still there", async (kind) => {
  const [earlier, today] = [last.root, REPO_ROOT].map((root) => {
    const { names, versions } = crdAt(root, kind);
    const { schema, additionalPrinterColumns } = versions.find(({ name }) => name === "v1");
    const columns = additionalPrinterColumns.map(({ name }) => `column ${name}`);
    return [names.plural, ...columns, ...outlineSchema(schema.openAPIV3Schema)];
  });

  // The programs apply the defaults, so the next test has those.
  expect(lost(earlier, today).filter((line) => !line.includes(" defaults to "))).toEqual([]);
});

test("every default that it wrote into policies is still the same", async () => {
  const written = {
    windows: [{ start: "2:00", duration: "1h" }],
    freezes: [{ firstDay: "2026-12-20", lastDay: "2026-12-31" }],
    after: { policy: "staging" },
    hooks: { afterDrain: [{ exec: "check" }] },
  };
  expect(PolicySpec.parse(written)).toMatchObject((await import(last.library)).PolicySpec.parse(written));
});

test.for([FIRST_RELEASE, LAST_RELEASE])(
  "every value of the chart of %s is still there, and today's chart needs no newer one, as under --reuse-values",
  async (commit) => {
    const { chart } = await earlierRelease(commit);
    const outlineAt = (folder: string) => outlineSchema(documentsAt(folder, "values.schema.json")[0]);
    expect(lost(outlineAt(chart), outlineAt(join(REPO_ROOT, CHART)))).toEqual([]);

    const reusing = tempFolder("chart");
    cpSync(join(REPO_ROOT, CHART), reusing, { recursive: true });
    cpSync(join(chart, "values.yaml"), join(reusing, "values.yaml"));
    const on = { enabled: true };
    const values = {
      allowReaping: true,
      agent: { pools: { coreos: { fleetLock: on } } },
      monitoring: { podMonitor: on, alerts: on, dashboard: on },
    };
    expect(await renderChart(values, reusing)).toEqual(await renderChart(values));
  },
);

const READS = [
  "status",
  "why busy",
  "why blocked",
  "why halted",
  "plan",
  "plan --all",
  "pdbs",
  "doctor",
  "impact",
  "history",
];
/** Together these leave the cluster as it was. */
const WRITES = ["hold halted", "unhold halted", "pause leap-day", "resume leap-day"];

async function outlineOutput(cluster: Cluster, program: string): Promise<string[]> {
  const lines = [];
  for (const { name, url } of [cluster.coordinator, cluster.host("busy").agent]) {
    const scrape = await (await fetch(`${url}/metrics`)).text();
    lines.push(...outlineMetrics(scrape).map((line) => `${name}: ${line}`));
  }
  for (const command of [...READS, ...WRITES.map((write) => `${write} --yes`)]) {
    lines.push(...outlineJson(await askAs(cluster, program, command), `${command}: `));
  }
  return lines;
}

/** The changelog names these. */
const DROPPED_WITH_NOTICE = /^why.*\.host\.features\b|^plan.*: \.later\b/;

test("every metric of the last release, and every field of its JSON output, is still there", {
  timeout: 400_000,
}, async (t) => {
  const [earlier, today] = [last.program, await bundle()];
  const zoned = { labels: { "topology.kubernetes.io/zone": "north" } };
  const nodes = { busy: zoned, blocked: zoned, halted: zoned };
  const cluster = await clusterRunning(t, { agents: earlier, coordinator: earlier }, nodes);
  await setOwnPolicy(cluster, "busy", { hooks: { afterDrain: [{ annotation: "example.com/ready" }] } });
  await setOwnPolicy(cluster, "leap-day", { windows: [{ schedule: "0 0 29 2 *", duration: "1m" }] });
  await cluster.setPolicy({ priority: -1 });
  await Promise.all([cluster.deployment("web", { on: "busy" }), cluster.deployment("strict", { on: "blocked" })]);
  await cluster.pdb("strict", { maxUnavailable: 0 });
  cluster.host("halted").rollsBack = true;
  await cluster.stageUpdate("halted", "4152.2.0");
  await cluster.untilRolledOut("halted");
  await cluster.stageUpdate("halted", "4152.2.0");
  await cluster.stageUpdate("busy");
  await cluster.requestReboot("blocked");
  await askAs(cluster, earlier, "pause default --reason=audit --yes");
  await cluster.untilAsked("busy", "AfterDrain");
  await cluster.untilWaiting("halted", "Halted");
  await cluster.untilWaiting("blocked", "Paused");
  const before = (await outlineOutput(cluster, earlier)).filter((line) => !DROPPED_WITH_NOTICE.test(line));

  await stopAll(cluster);
  await startAs(cluster, { agents: today, coordinator: today });

  // A new leader takes a moment to look at everything.
  await expect.poll(async () => lost(before, await outlineOutput(cluster, today)), { timeout: 150_000 }).toEqual([]);
});
