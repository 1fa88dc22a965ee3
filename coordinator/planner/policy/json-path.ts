import { compile, type JSONValue } from "json-p3";

/** A quoted string, a decimal in a comparison, or a field after one or two dots. */
const TOKEN =
  /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<=[=<>\s])-?\d+\.\d+|(?<dots>\.\.?)(?<name>(?:\\\.|[^\s\\.[\](){}=!<>&|,'"*])+)/g;

/**
 * Compiles kubectl's form, such as `{.metadata.labels.example\.com/tier}`, into a function that gives each match as
 * kubectl prints it. Throws if the syntax is wrong.
 */
export function compileJsonPath(template: string): (object: unknown) => string[] {
  const path = template.trim().replace(/^\{\s*(.*?)\s*\}$/s, "$1");
  // The standard allows neither dashes, slashes nor escaped dots in a bare name, so every name gets brackets.
  const standard = path.replace(TOKEN, (token, dots?: string, name?: string) =>
    (name === undefined ? token : `${dots === ".." ? dots : ""}["${name}"]`).replaceAll("\\.", "."),
  );
  const query = compile(standard.startsWith("$") ? standard : `$${standard}`);
  return (object) =>
    query
      .query(object as JSONValue)
      .values()
      .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
}
