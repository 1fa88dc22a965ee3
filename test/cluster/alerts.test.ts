import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { binary, REPO_ROOT } from "../rig/binaries.ts";
import { renderChart } from "../rig/helm.ts";
import { removeFolder, tempFolder } from "../rig/janitor.ts";

const RUNBOOK = "https://wiki.example.com/rota";
const rendered = renderChart({
  monitoring: {
    podMonitor: { enabled: true, agents: true, labels: { release: "prometheus" } },
    alerts: { enabled: true, pendingDays: 2, runbookUrl: RUNBOOK },
    dashboard: { enabled: true },
  },
});

async function ruleFile() {
  const rule = (await rendered).find(({ kind }) => kind === "PrometheusRule");
  return rule?.spec as { groups: { rules: { alert: string; annotations: { runbook_url: string } }[] }[] };
}

const LEADS = { 'rota_leader{pod="a"}': "1x60", 'rota_planning{pod="a"}': "1x60", 'rota_leader{pod="b"}': "0x60" };

/** One sample a minute. The alert must be silent at the first minute given, and the only one firing at the second. */
const CASES: [alert: string, silent: number, firing: number, series: Record<string, string>][] = [
  [
    "RotaTurnStalled",
    4,
    6,
    // The leader changes after three minutes.
    { 'rota_turns_stalled{pod="b"}': "1x2 stale", 'rota_turns_stalled{pod="a"}': "_x3 1x60" },
  ],
  [
    "RotaHalted",
    14,
    16,
    { 'rota_nodes_waiting{reason="Halted"}': "0x9 3x50", 'rota_nodes_waiting{reason="NoBudget"}': "9x60" },
  ],
  ["RotaRebootPendingTooLong", 24, 27, { rota_oldest_pending_seconds: `${2 * 86_400 - 600}+60x60` }],
  ["RotaNodeOverdue", 59, 61, { rota_nodes_overdue: "1x70" }],
  [
    "RotaOwnError",
    39,
    41,
    { 'rota_nodes_by_cause{cause="GrantRefused"}': "0x9 1x50", 'rota_nodes_by_cause{cause="NodeHold"}': "3x60" },
  ],
  ["RotaOwnError", 39, 41, { 'rota_leader_failures{pod="a"}': "0x9 1x50", 'rota_leader_failures{pod="b"}': "0x60" }],
  ["RotaNoLeader", 24, 26, { 'rota_leader{pod="a"}': "1x9 stale" }],
  ["RotaNotPlanning", 24, 26, { 'rota_planning{pod="a"}': "1x9 0x50" }],
  ["RotaSourceUnreadable", 35, 51, { rota_nodes_source_unreadable: "1x9 0x9 1x40" }],
  ["RotaPolicyInvalid", 24, 26, { rota_policy_valid: "1x9 0x50" }],
  ["RotaNodeLeftInMaintenance", 24, 27, { rota_oldest_maintenance_seconds: `${86_400 - 600}+60x60` }],
];

test("promtool finds that each alert fires for its own cause, after its delay", async (t) => {
  const folder = tempFolder("alerts");
  t.onTestFinished(() => removeFolder(folder));
  const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
  const tests = CASES.map(([alert, silent, firing, series]) => ({
    name: alert,
    interval: "1m",
    input_series: Object.entries({ ...LEADS, ...series }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      { expr, eval_time: `${silent}m`, exp_samples: [] },
      { expr, eval_time: `${firing}m`, exp_samples: [{ labels: `{alertname="${alert}"}`, value: 1 }] },
    ],
  }));
  writeFileSync(join(folder, "rules.yaml"), JSON.stringify(await ruleFile()));
  writeFileSync(join(folder, "tests.yaml"), JSON.stringify({ rule_files: ["rules.yaml"], tests }));

  const { stdout } = await execa(await binary("promtool"), ["test", "rules", "tests.yaml"], { cwd: folder });
  expect(stdout).toContain("SUCCESS");
});

test("every alert has a case above, links to its runbook, and uses metrics that exist", async () => {
  const manual = readFileSync(join(REPO_ROOT, "docs/metrics.md"), "utf8");
  const rules = (await ruleFile()).groups.flatMap(({ rules }) => rules);
  expect(rules.map(({ alert }) => alert)).toEqual([...new Set(CASES.map(([alert]) => alert))]);
  for (const { alert, annotations } of rules) {
    expect(annotations.runbook_url).toBe(`${RUNBOOK}#${alert.toLowerCase()}`);
    expect(manual).toContain(`\n### ${alert}\n`);
  }
  for (const [metric] of JSON.stringify(rules).matchAll(/rota_\w+/g)) expect(manual).toContain(`\n| \`${metric}\` |`);
});

test.for(["", "docs/metrics.md"])("with the runbookUrl %j, no alert has a link", async (runbookUrl) => {
  const text = JSON.stringify(await renderChart({ monitoring: { alerts: { enabled: true, runbookUrl } } }));
  expect([text.includes("RotaHalted"), text.includes("runbook_url")]).toEqual([true, false]);
});

test("the PodMonitor scrapes the pods' port, and the ConfigMap holds the dashboard", async () => {
  const objects = await rendered;
  expect(objects.find(({ kind }) => kind === "PodMonitor")).toMatchObject({
    metadata: { labels: { release: "prometheus" } },
    spec: {
      selector: { matchExpressions: [{ values: ["coordinator", "agent"] }] },
      podMetricsEndpoints: [{ port: "http" }],
    },
  });
  for (const kind of ["Deployment", "DaemonSet"]) {
    const template = { spec: { containers: [{ ports: [{ name: "http" }] }] } };
    expect(objects.find((object) => object.kind === kind)).toMatchObject({ spec: { template } });
  }
  expect(objects.find(({ metadata }) => metadata.name === "rota-dashboard")?.data).toEqual({
    "rota.json": readFileSync(join(REPO_ROOT, "manifests/chart/monitoring/dashboard.json"), "utf8"),
  });
});
