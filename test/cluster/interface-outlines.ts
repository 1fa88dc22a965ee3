// Each function lists what a public interface offers, a line for each thing that somebody could rely on.
import type { Command } from "commander";

/** A command also takes the flags of the program. */
export function outlineCommands(program: Command): string[] {
  return program.commands.flatMap((command) => {
    const positions = command.registeredArguments.map(({ variadic }, index) => `#${index}${variadic ? "..." : ""}`);
    const flags = [...program.options, ...command.options].flatMap((option) => {
      const { long, short, envVar, required, argChoices = [], defaultValue } = option;
      const facts = [
        required ? "takes a value" : "is a switch",
        short && `is also ${short}`,
        envVar && `is also ${envVar}`,
        defaultValue !== undefined && `defaults to ${defaultValue}`,
        !option.mandatory && "may be left out",
        ...argChoices.map((choice) => `takes ${choice}`),
      ];
      return facts.filter(Boolean).map((fact) => `${long} ${fact}`);
    });
    return ["", ...positions, ...flags].map((line) => `${command.name()} ${line}`);
  });
}

interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  default?: unknown;
  required?: string[];
  properties?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema | boolean;
}

/** Every schema under this one, by its path. A definition is followed once on each path. */
function fieldsOf(schema: Schema, path = "", root = schema, followed: string[] = []): [string, Schema][] {
  const { $ref, properties = {}, items, additionalProperties } = schema;
  if ($ref) {
    const target = root.definitions?.[$ref.replace("#/definitions/", "")];
    return target && !followed.includes($ref) ? fieldsOf(target, path, root, [...followed, $ref]) : [[path, {}]];
  }
  const children = Object.entries({ ...properties, "[]": items, "*": additionalProperties });
  const below = children.flatMap(([name, child]) =>
    typeof child === "object" ? fieldsOf(child, `${path}.${name}`, root, followed) : [],
  );
  return [[path, schema], ...below];
}

export function outlineSchema(schema: Schema): string[] {
  return fieldsOf(schema).flatMap(([path, { type = [], enum: choices = [], default: fallback, ...rest }]) => [
    path,
    ...[type].flat().map((one) => `${path} may be a ${one}`),
    ...choices.map((choice) => `${path} takes ${choice}`),
    ...(fallback === undefined ? [] : [`${path} defaults to ${JSON.stringify(fallback)}`]),
    ...Object.keys(rest.properties ?? {})
      .filter((name) => !rest.required?.includes(name))
      .map((name) => `${path}.${name} may be left out`),
  ]);
}

export function outlineJson(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return [`${path} is a list`, ...value.flatMap((item) => outlineJson(item, `${path}[]`))];
  if (value === null) return [path];
  if (typeof value !== "object") return [path, `${path} is a ${typeof value}`];
  return [path, ...Object.entries(value).flatMap(([key, item]) => outlineJson(item, `${path}.${key}`))];
}

export function outlineMetrics(scrape: string): string[] {
  const types = scrape.match(/^# TYPE .*/gm) ?? [];
  const labels = [...scrape.matchAll(/^(\w+)\{(.*)\} /gm)].flatMap(([, name, pairs = ""]) =>
    [...pairs.matchAll(/(\w+)="(?:[^"\\]|\\.)*"/g)].map(([, label]) => `${name} has the label ${label}`),
  );
  return [...types, ...labels];
}

/** The lines of the earlier outline that today's lacks. */
export function lost(earlier: string[], today: string[]): string[] {
  if (earlier.length === 0) throw new Error("The earlier outline is empty, so it would pin nothing.");
  const kept = new Set(today);
  return [...new Set(earlier)].filter((line) => !kept.has(line));
}
