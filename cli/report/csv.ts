import type { PatchReport, PatchRow } from "./rows.ts";

const COLUMNS: (keyof PatchRow)[] = [
  "node",
  "version",
  "neededSince",
  "rebootedAt",
  "overdue",
  "state",
  "seconds",
  "estimated",
  "targetVersion",
  "policy",
  "ignored",
  "waitingFor",
  "reason",
];
/** What a spreadsheet takes for the start of a formula, also in full width and after blanks. */
const FORMULA = /^(?:[\t\r\n]|\s*[-=+@－＝＋＠])/;
/** Where the list separator is a semicolon or a tab, a spreadsheet would begin a cell inside the text. */
const INNER_FORMULA = /([;\t\r\n])(?=[\s"]*[-=+@－＝＋＠])/g;

/** RFC 4180, with a header. */
export function renderCsv({ nodes }: PatchReport): string[] {
  return [COLUMNS.join(","), ...nodes.map((row) => COLUMNS.map((column) => cellOf(row[column])).join(","))];
}

function cellOf(value: PatchRow[keyof PatchRow]): string {
  const text = Array.isArray(value) ? value.join(" ") : String(value ?? "");
  const inert = `${FORMULA.test(text) ? "'" : ""}${text.replace(INNER_FORMULA, "$1'")}`;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
