import type { NodeReboot, PastTurn } from "../../shared/api/node-reboot.ts";
import type { TurnPhase } from "../../shared/api/phases.ts";
import { parseMoment } from "../moment.ts";

export interface HistoryEntry extends Omit<PastTurn, "timeline"> {
  node: string;
  startedAt: string;
  phases: { phase: TurnPhase; at: string; seconds: number }[];
}

export interface HistoryReport {
  /** Newest first. */
  turns: HistoryEntry[];
}

/** Checks `--since` at once, and gives the time that it means once the present is known. */
export function parseSince(text: string | undefined): (now: number) => number {
  return text === undefined ? () => 0 : parseMoment("--since", text, "ago");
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
