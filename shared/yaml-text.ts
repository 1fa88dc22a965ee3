import type { YAMLError } from "yaml";

const LONGEST_EXCERPT = 120;
/** Controls, marks of no width, and every space but the plain one. */
const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;
const NAMES: Record<string, string> = { "\t": "tab", "\u00a0": "no-break space" };

/** Like kubectl, takes UTF-16 that begins with its mark, which is what `>` writes in Windows PowerShell. */
export function decodeYaml(bytes: Buffer): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  // The YAML library would not take a lone CR for the end of a line.
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
}

/** What is wrong and where, without the text, which may be secret. */
export function yamlProblem({ code, message }: YAMLError): string {
  if (code === "RESOURCE_EXHAUSTION") return "it is nested too deeply";
  return message.split("\n")[0]?.replace(/:$/, "") ?? "";
}

/** Tabs and the ends of lines do not count, because they have their places in YAML. */
export function indexOfInvisible(text: string): number {
  return text.replace(/[\t\r\n]/g, " ").search(INVISIBLE);
}

/** Spells out what cannot be seen, such as `<no-break space>` or `<U+200B>`. */
export function visible(text: string): string {
  const codeOf = (character: string): string => character.codePointAt(0)?.toString(16).toUpperCase() ?? "";
  return text.replace(INVISIBLE, (character) => `<${NAMES[character] ?? `U+${codeOf(character).padStart(4, "0")}`}>`);
}

/** The part of a line around a column, made visible. */
export function excerpt(line: string, column = 0): string {
  const start = Math.max(0, Math.min(column - LONGEST_EXCERPT / 2, line.length - LONGEST_EXCERPT));
  const end = start + LONGEST_EXCERPT;
  return `${start > 0 ? "…" : ""}${visible(line.slice(start, end))}${end < line.length ? "…" : ""}`;
}
