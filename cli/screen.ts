import { styleText } from "node:util";
import Table from "cli-table3";
import { plainText } from "../shared/text.ts";
import { formatDuration, SECOND } from "../shared/time/duration.ts";

/** Where text for people goes. A pipe has no edges, so each sentence stays on one line for grep. */
export interface Screen {
  width: number;
  height: number;
  colour: boolean;
  /** `-o wide`: leave nothing out. */
  wide: boolean;
}

type Style = "bold" | "dim" | "red" | "yellow" | "green" | "cyan";

const LONGEST_SENTENCE = 1200;
/** Longer lines are hard to read, however wide the terminal. */
const WIDEST_PROSE = 120;
const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";

export function screenOf({ output }: { output?: string }): Screen {
  const { isTTY, columns, rows } = process.stdout;
  const { NO_COLOR, TERM } = process.env;
  return {
    width: (isTTY && columns) || Number.POSITIVE_INFINITY,
    height: (isTTY && rows) || Number.POSITIVE_INFINITY,
    colour: Boolean(isTTY) && !NO_COLOR && TERM !== "dumb",
    wide: output === "wide",
  };
}

export function paint({ colour }: Screen, style: Style, text: string): string {
  return colour ? styleText(style, text, { validateStream: false }) : text;
}

/** Anyone's text, made safe and wrapped. A command at its end is never broken, so that it can be copied. */
export function prose({ width }: Screen, text: string, indent = "", hanging = indent): string[] {
  const room = Number.isFinite(width) ? Math.min(width, WIDEST_PROSE) : width;
  const safe = plainText(text, LONGEST_SENTENCE);
  const [, sentences = safe, command] = /^(.*:) ((?:kubectl|rota) .*[^.])$/.exec(safe) ?? [];
  const [first, ...words] = [...sentences.split(" "), ...(command ? [command] : [])];
  const lines: string[] = [];
  let line = indent + first;
  for (const word of words) {
    if (line.length + word.length < room) line += ` ${word}`;
    else {
      lines.push(line);
      line = hanging + word;
    }
  }
  return [...lines, line];
}

export function warning(screen: Screen, text: string): string[] {
  return prose(screen, text, "! ", "  ").map((line) => paint(screen, "yellow", line));
}

/** What to do about something. */
export function advice(screen: Screen, text: string, indent: string): string[] {
  return prose(screen, text, `${indent}→ `, `${indent}  `).map((line) => paint(screen, "cyan", line));
}

/** Columns as kubectl prints them. */
export function table(screen: Screen, head: string[], rows: string[][]): string[] {
  const grid = new Table({
    chars: { ...Object.fromEntries(BORDERS.split(" ").map((name) => [name, ""])), middle: "  " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
  });
  grid.push(...(head.length > 0 ? [head.map((name) => paint(screen, "dim", name))] : []), ...rows);
  return grid
    .toString()
    .split("\n")
    .map((line) => line.trimEnd());
}

/** The blocks that have lines, with an empty line between them. */
export function blocks(...all: string[][]): string[] {
  return all.filter((block) => block.length > 0).flatMap((block, index) => (index === 0 ? block : ["", ...block]));
}

/** How long it is from one time to a later one, to the second. */
export function span(from: string | number, to: string | number): string {
  const length = new Date(to).getTime() - new Date(from).getTime();
  return formatDuration(Math.max(0, Math.round(length / SECOND) * SECOND));
}

/** "Sat 2026-12-26 02:00", in UTC. */
export function minuteOf(time: string | number): string {
  const date = new Date(time);
  return `${date.toUTCString().slice(0, 3)} ${date.toISOString().slice(0, 16).replace("T", " ")}`;
}
