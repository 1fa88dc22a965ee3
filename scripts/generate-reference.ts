import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Registry } from "prom-client";
import * as z from "zod";
import { agentMetrics } from "../agent/metrics.ts";
import { addFleetGauges } from "../coordinator/metrics/fleet-gauges.ts";
import { CoordinatorMetrics } from "../coordinator/metrics/metrics.ts";
import { CAUSES, type CauseTraits } from "../shared/api/causes.ts";
import { EVENT_REASONS } from "../shared/api/event-reasons.ts";
import { NodeRebootStatus } from "../shared/api/node-reboot.ts";
import { PolicySpec, PolicyStatus } from "../shared/api/policy.ts";
import { REPO_ROOT } from "../test/rig/binaries.ts";
import { code, page, table } from "./markdown.ts";

/** The parts of JSON Schema that a page shows, and `form`, which is Rota's own. */
interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  form?: string;
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: unknown;
  "x-kubernetes-validations"?: { message: string }[];
}

const FORMS: [start: string, type: string][] = [
  ["a duration", "duration"],
  ["a label selector", "label selector"],
  ["a version", "version"],
  ["an http", "URL"],
  ["an annotation key", "string"],
  ["the name of", "string"],
];

/** A NodeReboot's fields that are for Rota itself, or that another page lists. They are only named. */
const ONLY_NAMED = new Set([
  ...["servedNeeds", "lapsedUpdate", "servedRequest", "obstacles", "unclearedReboots", "surgeFailures"],
  ...["offer", "missedOffer", "seenReady", "hookFiles", "partition", "update", "bootsUpdate", "request", "well"],
  ...["code", "cause"],
]);

/** The object that a field holds, or holds a list of, if it deserves a section. */
function nestedIn(schema: Schema): Schema | undefined {
  const inner = schema.items ?? schema;
  return inner.properties && !inner.form ? inner : undefined;
}

function typeOf(schema: Schema): string {
  if (schema.items) return nestedIn(schema) ? "list" : `list of ${typeOf(schema.items)}`;
  if (schema.enum) return schema.enum.map(code).join(", ");
  if (schema.anyOf) return "count or percentage";
  if (schema.form) return FORMS.find(([start]) => schema.form?.startsWith(start))?.[1] ?? schema.form;
  return schema.additionalProperties && !schema.properties ? "map" : (schema.type ?? "");
}

function defaultOf(schema: Schema, isRequired: boolean): string {
  if (isRequired) return "required";
  const given = schema.default;
  const value = typeof given === "object" ? Object.values(given ?? {}).join(", ") : given;
  return value === undefined || value === "" ? "" : `\`${value}\``;
}

/**
 * A section for each object, breadth first. Objects of one shape, such as the hooks, share the first one's.
 * Fields with no description are only named. `only` chooses the objects that get a section.
 */
function sections(root: string, type: z.ZodType, only?: string[]): string {
  const withDefaults = root === "spec";
  const queue: [string, Schema][] = [[root, z.toJSONSchema(type, { io: "input", unrepresentable: "any" }) as Schema]];
  const paths = new Map<string, string>();
  const texts: string[] = [];
  for (const [path, schema] of queue) {
    const fields = Object.entries(schema.properties ?? {});
    const isPlain = ([name, field]: [string, Schema]): boolean =>
      !withDefaults && (ONLY_NAMED.has(name) || (!field.description && !(field.items ?? field).enum));
    const rows = fields
      .filter((entry) => !isPlain(entry))
      .map(([name, field]) => {
        const nested = nestedIn(field);
        const shape = JSON.stringify(nested?.properties);
        if (nested && !paths.has(shape) && (only?.includes(`${path}.${name}`) ?? true)) {
          paths.set(shape, `${path}.${name}`);
          queue.push([`${path}.${name}`, nested]);
        }
        const anchor = paths.get(shape)?.replaceAll(".", "").toLowerCase();
        const fallback = defaultOf(field, schema.required?.includes(name) ?? false);
        const kind = anchor ? `[${typeOf(field)}](#${anchor})` : typeOf(field);
        return [code(name), kind, ...(withDefaults ? [fallback] : []), field.description ?? ""];
      });
    const rules = (schema["x-kubernetes-validations"] ?? []).map(({ message }) => `Each ${message}.`);
    const head = ["Field", "Type", ...(withDefaults ? ["Default"] : []), "Meaning"];
    const plain = fields.filter(isPlain).map(([name]) => code(name));
    texts.push(`## ${path}`, ...rules, table(head, rows), ...(plain.length > 0 ? [`Also ${plain.join(", ")}.`] : []));
  }
  return texts.join("\n\n");
}

const PASSES: Record<CauseTraits["passes"], string> = {
  Queue: "As turns end",
  Time: "Yes",
  MaxDelay: "At `maxDelay`",
  Never: "No",
};

function causeRows(): string[][] {
  return Object.entries(CAUSES).map(([cause, { meaning, passes, fix, ...traits }], index, all) => [
    traits.code === all[index - 1]?.[1].code ? "" : code(traits.code),
    code(cause),
    meaning,
    PASSES[passes],
    fix,
  ]);
}

export function referencePages(): Record<string, string> {
  return {
    "docs/reference/rebootpolicy.md": page(
      "RebootPolicy",
      "shared/api",
      "`rota.dev/v1`, cluster-scoped. [Policies](../policies.md) explains how the fields work together.\n" +
        "A duration is Go's, plus `d` for 24 hours: `90s`, `1h30m`, `1.5h`, `7d`.",
      sections("spec", PolicySpec),
      sections("status", PolicyStatus, []),
    ),
    "docs/reference/reasons.md": page(
      "Wait reasons",
      "shared/api/causes.ts",
      "Every reason has a `code` and a finer `cause`. Both are stable, so alerts and scripts may match on them.\n" +
        "`rota why NODE` names the object behind each, with a fix to paste.",
      table(["Code", "Cause", "Meaning", "Passes by itself", "Fix"], causeRows()),
    ),
    "docs/reference/nodereboot.md": page(
      "NodeReboot",
      "shared/api",
      "`rota.dev/v1`, cluster-scoped, named after its Node and owned by it. It has no spec.\n" +
        "Each field of the status has one writer, the agent or the coordinator. Times are RFC 3339, in UTC.\n" +
        "`kubectl explain nodereboot.status` describes what this page leaves out or only names. [Wait reasons](reasons.md) has each `code` and `cause`.",
      sections("status", NodeRebootStatus, ["status.host", "status.need", "status.history", "status.waitReasons"]),
    ),
    "docs/reference/events.md": page(
      "Events",
      "shared/api/event-reasons.ts",
      "Each is sent once for its occasion, and lands in its object's namespace. Those of Nodes and policies land in `default`.\n" +
        "To list one kind: `kubectl get events -A --field-selector reason=TurnStalled`.",
      ...Object.entries(EVENT_REASONS).flatMap(([title, reasons]) => [
        `## ${title}`,
        table(
          ["Reason", "On", "When"],
          Object.entries(reasons).map(([reason, occasion]) => [code(reason), ...occasion]),
        ),
      ]),
    ),
  };
}

function metricTable(registry: Registry): string {
  const rows = registry.getMetricsAsArray().map((metric) => {
    const { labelNames } = metric as typeof metric & { labelNames: string[] };
    return [`\`${metric.name}\``, String(metric.type), labelNames.map(code).join(", "), metric.help];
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
