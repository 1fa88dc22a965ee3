import { whoAndWhy } from "../../shared/api/attribution.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";
import { versionChangeOf } from "../read/turns.ts";
import { minuteOf, paint, prose, type Screen, span, table } from "../screen.ts";
import type { HistoryEntry, HistoryReport } from "./report.ts";

const MOST_TURNS = 50;

export function renderHistory({ turns }: HistoryReport, screen: Screen): string[] {
  if (turns.length === 0) return ["No turn has ended on these nodes in that time."];
  const shown = screen.wide ? turns : turns.slice(0, MOST_TURNS);
  const rows = shown.map((turn) => [
    minuteOf(turn.endedAt),
    plainText(turn.node),
    paint(screen, turn.outcome === "Completed" ? "green" : "red", turn.outcome),
    span(turn.startedAt, turn.endedAt),
    plainText(versionChangeOf(turn)),
  ]);
  const [head = "", ...lines] = table(screen, ["ENDED (UTC)", "NODE", "OUTCOME", "TOOK", "VERSION"], rows);
  const more = turns.length - shown.length;
  return [
    head,
    ...shown.flatMap((turn, index) => [
      lines[index] ?? "",
      ...storyOf(turn, screen).flatMap((text) => prose(screen, text, "  ", "    ")),
    ]),
    ...(more > 0 ? [paint(screen, "dim", `… and ${more} earlier (-o wide shows all)`)] : []),
  ];
}

function storyOf(turn: HistoryEntry, { wide }: Screen): string[] {
  const { requestedBy: by, reason, maintenance, release, message, phases, surged = [], excused = [] } = turn;
  const lasting = phases.filter(({ seconds }) => wide || seconds >= 1);
  const surges = surged.map(({ pod, failure }) => (failure ? `${pod} (failed)` : pod));
  return [
    (maintenance ?? by) &&
      `${maintenance ? "Maintenance" : "Requested"}${whoAndWhy({ by, reason: maintenance ?? reason })}.`,
    lasting.map(({ phase, seconds }) => `${phase} ${formatDuration(seconds * SECOND)}`).join(", "),
    surges.length > 0 && `Surged: ${listOf(surges, wide ? surges.length : 3)}.`,
    ...excused.map((excuse) => `Excused ${excuse.workload}: ${excuse.message}`),
    release && `Released${whoAndWhy(release)}.`,
    message,
  ].filter((text) => typeof text === "string" && text !== "") as string[];
}
