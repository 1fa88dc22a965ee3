import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isMap, type Node, parseDocument, type Scalar, stringify, type YAMLMap } from "yaml";
import { REPO_ROOT } from "../test/rig/binaries.ts";
import { code, page, table } from "./markdown.ts";

interface Schema {
  $ref?: string;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
}

const VALUES = "manifests/chart/values.yaml";
/** Kubernetes's own fields, which need no comment. */
const POD_SETTINGS =
  /^(agent|coordinator)\.(resources|priorityClassName|nodeSelector|tolerations|pod[A-Z]\w+|extra\w+)$/;

function shown(value: Node): string {
  const flow = stringify(value.toJSON(), {
    collectionStyle: "flow",
    flowCollectionPadding: false,
    lineWidth: 0,
  }).trim();
  return ['""', "[]", "{}"].includes(flow) ? "" : code(flow);
}

/** A value's meaning is the comment above it, up to its example. A map with no comment gets a row for each entry. */
function valueRows(map: YAMLMap, { properties = {} }: Schema, root: Schema, prefix: string): string[][] {
  const missing = Object.keys(properties).find((name) => !map.has(name) && prefix + name !== "global");
  if (missing) throw new Error(`${VALUES} lacks ${prefix}${missing}, which its schema has.`);
  return map.items.flatMap((pair, index) => {
    const [key, value] = [pair.key as Scalar<string>, pair.value as Node];
    const path = prefix + key.value;
    const own = properties[key.value] ?? {};
    const schema = root.definitions?.[own.$ref?.split("/").at(-1) ?? ""] ?? own;
    const comment = key.commentBefore ?? (index === 0 ? map.commentBefore : undefined);
    if (!comment && !POD_SETTINGS.test(path)) {
      if (isMap(value) && value.items.length > 0) return valueRows(value, schema, root, `${path}.`);
      throw new Error(`${path} needs a comment in ${VALUES}.`);
    }
    const meaning = (comment ?? "").replace(/For example:.*/s, "").replace(/\s+/g, " ");
    const choices = (schema.items ?? schema).enum?.map(code).join(", ");
    const choose = choices ? ` ${schema.items ? "Any" : "One"} of ${choices}.` : "";
    return [[code(path), shown(value), (meaning.trim() + choose).trim()]];
  });
}

export function chartReference(): Record<string, string> {
  const read = (path: string): string => readFileSync(join(REPO_ROOT, path), "utf8");
  const schema: Schema = JSON.parse(read("manifests/chart/values.schema.json"));
  const rows = valueRows(parseDocument(read(VALUES)).contents as YAMLMap, schema, schema, "");
  const isBare = ([, fallback, meaning]: string[]): boolean => !fallback && !meaning;
  const bare = new Set(rows.filter(isBare).map(([path = ""]) => path.replace(/\w+\./, "")));
  return {
    "docs/reference/chart.md": page(
      "Chart values",
      VALUES,
      `A misspelt or ill-formed value is refused at install. [values.yaml](../../${VALUES}) has examples.`,
      table(
        ["Value", "Default", "Meaning"],
        rows.filter((row) => !isBare(row)),
      ),
      `\`agent\` and \`coordinator\` also take ${[...bare].join(", ")}.`,
    ),
  };
}
