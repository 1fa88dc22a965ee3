import type { NodeReboot, PastTurn } from "../../shared/api/node-reboot.ts";
import type { TurnPhase } from "../../shared/api/phases.ts";
import { UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { DURATION_PATTERN, parseDuration } from "../../shared/time/duration.ts";

export interface HistoryEntry extends Omit<PastTurn, "timeline"> {
  node: string;
  startedAt: string;
  phases: { phase: TurnPhase; at: string; seconds: number }[];
}

export interface HistoryReport {
  /** Newest first. */
  turns: HistoryEntry[];
}

const TIME = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?<zone>Z|[+-]\d\d:\d\d)?)?$/;

/** Checks `--since` at once, and gives the time that it means once the present is known. */
export function parseSince(text: string | undefined): (now: number) => number {
  if (text === undefined) return () => 0;
  if (new RegExp(DURATION_PATTERN).test(text)) return (now) => now - parseDuration(text);
  const match = TIME.exec(text);
  // Every time that Rota shows is in UTC, so one that is copied from it must be read as that.
  const time = match ? Date.parse(text.length > 10 && !match.groups?.zone ? `${text}Z` : text) : Number.NaN;
  if (!Number.isNaN(time)) return () => time;
  throw new UserError(
    `--since: "${plainText(text, 40)}" is neither a duration nor a time. Write one such as 12h, 2026-12-20 or 2026-12-20T22:00 (UTC).`,
  );
}

export function historyReport(reboots: readonly NodeReboot[], since: number): HistoryReport {
  const turns = reboots.flatMap(({ metadata, status }) =>
    (status?.history ?? [])
      .filter(({ endedAt }) => Date.parse(endedAt) >= since)
      .map((turn) => entryOf(metadata.name, turn)),
  );
  return { turns: turns.sort((a, b) => Date.parse(b.endedAt) - Date.parse(a.endedAt)) };
}

function entryOf(node: string, { timeline, ...turn }: PastTurn): HistoryEntry {
  const phases = timeline.map(({ phase, at }, index) => {
    const length = Date.parse(timeline[index + 1]?.at ?? turn.endedAt) - Date.parse(at);
    return { phase, at, seconds: Math.max(0, length) / 1000 };
  });
  return { node, ...turn, startedAt: timeline[0]?.at ?? turn.endedAt, phases };
}
