import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Registry } from "prom-client";
import * as z from "zod";
import { agentMetrics } from "../agent/metrics.ts";
import { addFleetGauges } from "../coordinator/metrics/fleet-gauges.ts";
import { CoordinatorMetrics } from "../coordinator/metrics/metrics.ts";
import { CAUSES, type CauseTraits } from "../shared/api/causes.ts";
import { NodeRebootStatus } from "../shared/api/node-reboot.ts";
import { PolicySpec, PolicyStatus } from "../shared/api/policy.ts";
import { REPO_ROOT } from "../test/rig/binaries.ts";

/** The parts of JSON Schema that a page shows, and `form` and `lateDefault`, which are Rota's own. */
interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  lateDefault?: unknown;
  enum?: string[];
  form?: string;
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: unknown;
  "x-kubernetes-validations"?: { message: string }[];
}

const NOTICE = "<!-- Generated from shared/api by `npm run generate`. Do not edit. -->";
const FORMS: [start: string, type: string][] = [
  ["a duration", "duration"],
  ["a label selector", "label selector"],
];

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

/** The object that a field holds, or holds a list of, if it deserves a section. */
function nestedIn(schema: Schema): Schema | undefined {
  const inner = schema.items ?? schema;
  return inner.properties && !inner.form ? inner : undefined;
}

function typeOf(schema: Schema): string {
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(", ");
  if (schema.anyOf) return "count or percentage";
  if (schema.form) return FORMS.find(([start]) => schema.form?.startsWith(start))?.[1] ?? schema.form;
  return schema.additionalProperties && !schema.properties ? "map" : (schema.type ?? "");
}

function defaultOf(schema: Schema, isRequired: boolean): string {
  if (isRequired) return "required";
  const given = schema.default ?? schema.lateDefault;
  const value = typeof given === "object" ? Object.values(given ?? {}).join(", ") : given;
  return value === undefined || value === "" ? "" : `\`${value}\``;
}

/** A section for each object, breadth first. Objects of one shape, such as the hooks, share the first one's. */
function sections(root: string, type: z.ZodType, withDefaults: boolean): string {
  const queue: [string, Schema][] = [[root, z.toJSONSchema(type, { io: "input", unrepresentable: "any" }) as Schema]];
  const paths = new Map<string, string>();
  const texts: string[] = [];
  for (const [path, schema] of queue) {
    const rows = Object.entries(schema.properties ?? {}).map(([name, field]) => {
      const nested = nestedIn(field);
      const shape = JSON.stringify(nested?.properties);
      if (nested && !paths.has(shape)) {
        paths.set(shape, `${path}.${name}`);
        queue.push([`${path}.${name}`, nested]);
      }
      const anchor = paths.get(shape)?.replaceAll(".", "").toLowerCase();
      const fallback = defaultOf(field, schema.required?.includes(name) ?? false);
      const kind = nested ? `[${typeOf(field)}](#${anchor})` : typeOf(field);
      return [`\`${name}\``, kind, ...(withDefaults ? [fallback] : []), field.description ?? ""];
    });
    const rules = (schema["x-kubernetes-validations"] ?? []).map(({ message }) => `Each ${message}.`);
    const head = ["Field", "Type", ...(withDefaults ? ["Default"] : []), "Meaning"];
    texts.push(`## ${path}`, ...rules, table(head, rows));
  }
  return texts.join("\n\n");
}

function page(title: string, ...blocks: string[]): string {
  return `${[NOTICE, `# ${title}`, ...blocks].join("\n\n")}\n`;
}

const PASSES: Record<CauseTraits["passes"], string> = {
  Queue: "As turns end",
  Time: "Yes",
  MaxDelay: "At `maxDelay`",
  Never: "No",
};

function causeRows(): string[][] {
  return Object.entries(CAUSES).map(([cause, { code, meaning, passes, fix }]) => [
    `\`${code}\``,
    `\`${cause}\``,
    meaning,
    PASSES[passes],
    fix,
  ]);
}

export function referencePages(): Record<string, string> {
  return {
    "docs/reference/rebootpolicy.md": page(
      "RebootPolicy",
      "`rota.dev/v1`, cluster-scoped. [Policies](../policies.md) explains how the fields work together.\n" +
        "A duration is Go's, plus `d` for 24 hours: `90s`, `1h30m`, `1.5h`, `7d`.",
      sections("spec", PolicySpec, true),
      sections("status", PolicyStatus, false),
    ),
    "docs/reference/reasons.md": page(
      "Wait reasons",
      "Every reason has a `code` and a finer `cause`. Both are stable, so alerts and scripts may match on them.\n" +
        "`rota why NODE` names the object behind each, with a fix to paste.",
      table(["Code", "Cause", "Meaning", "Passes by itself", "Fix"], causeRows()),
    ),
    "docs/reference/nodereboot.md": page(
      "NodeReboot",
      "`rota.dev/v1`, cluster-scoped, named after its Node and owned by it. It has no spec, and only Rota writes it.\n" +
        "Each field of the status begins with its one writer. Times are RFC 3339, in UTC.",
      sections("status", NodeRebootStatus, false),
    ),
  };
}

function metricTable(registry: Registry): string {
  const rows = registry.getMetricsAsArray().map((metric) => {
    const { labelNames } = metric as typeof metric & { labelNames: string[] };
    return [`\`${metric.name}\``, String(metric.type), labelNames.map((name) => `\`${name}\``).join(", "), metric.help];
  });
  return table(["Metric", "Type", "Labels", "Meaning"], rows);
}

/** Fills in the marked parts of a page that is otherwise written out. */
export function metricTables(): Record<string, string> {
  const name = "docs/metrics.md";
  const leader = new Registry();
  addFleetGauges(leader, undefined);
  const registries = { replica: new CoordinatorMetrics("").registry, leader, agent: agentMetrics({}) };
  let text = readFileSync(join(REPO_ROOT, name), "utf8");
  for (const [part, registry] of Object.entries(registries)) {
    const marked = new RegExp(`(<!-- generated: ${part} -->).*?(<!-- end -->)`, "s");
    text = text.replace(marked, (_, open, close) => `${open}\n${metricTable(registry)}\n${close}`);
  }
  return { [name]: text };
}
