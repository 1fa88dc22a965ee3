import { plainText } from "../../shared/text.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";
import { counted } from "../output.ts";
import { blocks, minuteOf, paint, prose, type Screen, table } from "../screen.ts";
import type { PatchReport, PatchRow } from "./rows.ts";

const HEAD = ["NODE", "VERSION", "NEEDED (UTC)", "REBOOTED (UTC)", "TOOK", "STATE"];

/** An audit leaves no node out, however many there are. */
export function renderPatchReport({ nodes, within }: PatchReport, screen: Screen): string[] {
  const timeOf = (time: string | null): string => (time ? minuteOf(time).slice(4) : "-");
  const rows = nodes.map((row) => [
    plainText(row.node),
    plainText(row.version ?? "-"),
    timeOf(row.neededSince),
    timeOf(row.rebootedAt),
    row.seconds === null ? "-" : `${row.estimated ? "≥" : ""}${formatDuration(row.seconds * SECOND)}`,
    row.overdue ? paint(screen, "red", `Overdue, ${stateOf(row)}`) : stateOf(row),
  ]);
  const [head = "", ...lines] = table(screen, HEAD, rows);
  const count = (isOne: (row: PatchRow) => boolean): number => nodes.filter(isOne).length;
  const summary = [
    `${count(({ state }) => state === "UpToDate")} up to date`,
    `${count(({ state }) => state === "Pending")} pending`,
    `${count(({ state }) => state === "Unknown")} unknown`,
    `${count(({ overdue }) => overdue)} overdue by ${within ? `--within ${within}` : "their policy's deadline"}`,
  ];
  const isExplained = (row: PatchRow): boolean => screen.wide || row.overdue || row.state === "Unknown";
  return blocks(
    [
      head,
      ...nodes.flatMap((row, index) => [
        lines[index] ?? "",
        ...(row.reason && isExplained(row) ? prose(screen, row.reason, "  ", "    ") : []),
      ]),
    ],
    [
      ...prose(screen, `${counted(nodes.length, "node")}: ${summary.join(", ")}.`),
      ...(count(({ estimated }) => estimated) > 0
        ? prose(screen, "≥ counts from the first turn, because Rota 0.1.0 did not store when the need arose.")
        : []),
    ],
  );
}

function stateOf({ state, waitingFor }: PatchRow): string {
  return waitingFor.length > 0 ? `${state}: ${waitingFor.join(",")}` : state;
}
