import { plainText } from "../../shared/text.ts";
import { isForMachines, print } from "../output.ts";
import { screenOf } from "../screen.ts";
import type { OperatorFlags } from "../session.ts";
import { renderStatus } from "./render.ts";
import type { StatusReport } from "./report.ts";

const HOME = "\x1b[H";
const ERASE_LINE = "\x1b[K";
const ERASE_BELOW = "\x1b[J";

/** Redraws a terminal in place. Elsewhere it writes only what has changed: a line for a log, or a whole document. */
export function liveDisplay(
  flags: OperatorFlags & { watch?: boolean },
): (report: StatusReport, isLast: boolean) => Promise<void> {
  let previous: string | undefined;
  return async (report, isLast) => {
    const screen = screenOf(flags);
    const gist = gistOf(report);
    const isFirst = previous === undefined;
    const hasChanged = gist !== previous;
    previous = gist;
    if (isForMachines(flags)) {
      if (!(flags.watch ? hasChanged || isLast : isLast)) return;
      if (flags.output === "yaml" && flags.watch) process.stdout.write("---\n");
      return print(flags, report, () => []);
    }
    if (Number.isFinite(screen.height) && process.env.TERM !== "dumb" && !(isFirst && isLast)) {
      // Scrolling what was there out of the way, rather than erasing it, keeps it in the terminal's history.
      const start = isFirst ? "\n".repeat(screen.height) : "";
      const lines = renderStatus(report, screen).slice(0, isLast ? undefined : screen.height - 1);
      process.stdout.write(`${start}${HOME}${lines.map((line) => `${ERASE_LINE}${line}\n`).join("")}${ERASE_BELOW}`);
    } else if (isLast) await print(flags, report, () => renderStatus(report, screen));
    else if (hasChanged) process.stdout.write(`${report.time.slice(11, 19)}Z ${gist}\n`);
  };
}

/** The report in one line, without the clocks. */
function gistOf({ policies, turns, waiting, notices }: StatusReport): string {
  const parts = [
    ...policies.map(({ name, upToDate, nodes }) => `${name} ${upToDate}/${nodes} up to date`),
    ...turns.map(({ node, phase, stall }) => `${node} ${phase}${stall ? " (stalled)" : ""}`),
    ...waiting.map(({ code, nodes }) => `${nodes.length} waiting: ${code}`),
    ...notices.map(({ message }) => message),
  ];
  return parts.map((part) => plainText(part)).join(" | ");
}
