import { describeSighting } from "../../coordinator/planner/index.ts";
import { whoAndWhy } from "../../shared/api/attribution.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { plainText } from "../../shared/text.ts";
import { askerOf, versionChangeOf } from "../read/turns.ts";
import { advice, blocks, minuteOf, paint, prose, type Screen, span, table, warning } from "../screen.ts";
import type { ShownReason, WhyReport } from "./report.ts";

export function renderWhy(report: WhyReport, screen: Screen): string[] {
  const { notices, reasons, time } = report;
  return blocks(
    [...prose(screen, headline(report)).map((line) => paint(screen, "bold", line)), ...factLines(report, screen)],
    notices.flatMap(({ message, unblockedBy }) => [...warning(screen, message), ...advice(screen, unblockedBy, "  ")]),
    ...reasons.map((reason) => reasonLines(reason, time, screen)),
    turnLines(report, screen),
    historyLines(report, screen),
  );
}

function headline({ node, state, turn, need, reasons, time }: WhyReport): string {
  if (turn?.stall) return `${node} has stalled in its turn, in ${turn.phase}.`;
  if (turn && !turn.slot) return `${node} holds no slot any more, and has not finished its turn.`;
  if (turn) return `${node} has been in its turn for ${span(turn.startedAt, time)}, and holds the slot ${turn.slot}.`;
  const [needed, awaited] = need?.maintenance ? ["maintenance", "for maintenance"] : ["a reboot", "to reboot"];
  if (need && reasons.length === 0)
    return `${node} needs ${needed}, and is next: it waits only for the coordinator to give it a slot.`;
  if (need) return `${node} has been waiting ${awaited} for ${span(need.since, time)}.`;
  return state === "UpToDate" ? `${node} needs no reboot.` : `Whether ${node} needs a reboot is not known.`;
}

function factLines({ host, need, policy, sighting, time }: WhyReport, screen: Screen): string[] {
  const system = [host?.os, host?.version].filter(Boolean).join(" ") || "an unknown OS";
  const target = need?.targetVersion ? `, with ${need.targetVersion} staged` : "";
  const facts = [
    ...(sighting?.isNewBoot
      ? [`Before its reboot it ran ${system}${target}.`]
      : [need?.message, host && `It runs ${system}${target}, and booted ${span(host.bootedAt, time)} ago.`]),
    policy && `Its policy is ${policy}.`,
  ].filter(Boolean);
  return facts.length > 0 ? prose(screen, facts.join(" ")) : [];
}

function reasonLines(reason: ShownReason, time: string, screen: Screen): string[] {
  const { code, subject, message, unblockedBy, since, until, detail } = reason;
  const times = [since && `for ${span(since, time)}`, until && `ends in ${span(time, until)}`].filter(Boolean);
  return [
    `${paint(screen, "yellow", code)}  ${plainText(subject, 400)}  ${paint(screen, "dim", times.join(", "))}`.trimEnd(),
    ...prose(screen, message, "  "),
    ...(detail ? prose(screen, detail, "  ") : []),
    ...advice(screen, unblockedBy, "  "),
  ];
}

function turnLines({ node, turn, sighting, time }: WhyReport, screen: Screen): string[] {
  if (!turn) return [];
  const { timeline, hooks, abort, stall, detail, rolledBack } = turn;
  if (timeline.length === 0) return prose(screen, `The slot is ${turn.phase}, and the agent has not reported on it.`);
  const rows = timeline.map(({ phase, at }, index) => {
    const next = timeline[index + 1]?.at;
    const ran = hooks.filter((hook) => hook.phase === phase).map(({ name, outcome }) => `${name}: ${outcome}`);
    const took = next ? span(at, next) : `${span(at, time)} so far`;
    return [
      minuteOf(at) + new Date(at).toISOString().slice(16, 19),
      next ? plainText(phase) : paint(screen, "bold", plainText(phase)),
      took,
      plainText(ran.join(", ")),
    ];
  });
  const said = [
    askerOf(turn),
    abort && `The turn is aborting. ${abort.message}`,
    rolledBack && "The node came back on its old version.",
    stall?.message ?? (sighting ? describeSighting(sighting, node) : detail),
  ];
  return [
    ...table(screen, ["BEGAN (UTC)", "PHASE", "TOOK", ""], rows),
    ...said.flatMap((text) => (text ? prose(screen, text, "  ") : [])),
    ...(stall ? advice(screen, stall.unblockedBy, "  ") : []),
  ];
}

function historyLines({ history, time }: WhyReport, screen: Screen): string[] {
  if (history.length === 0) return [];
  const rows = history.map((turn) => {
    const { endedAt, outcome } = turn;
    return [
      `${span(endedAt, time)} ago`,
      paint(screen, outcome === "Completed" ? "green" : "red", outcome),
      span(startedAt(turn), endedAt),
      plainText(versionChangeOf(turn)),
    ];
  });
  const [head = "", ...lines] = table(screen, ["LAST TURNS", "OUTCOME", "TOOK", "VERSION"], rows);
  return [
    head,
    ...history.flatMap((turn, index) => {
      const said = [askerOf(turn), turn.release && `Released${whoAndWhy(turn.release)}.`, turn.message]
        .filter(Boolean)
        .join(" ");
      return [lines[index] ?? "", ...(said ? prose(screen, said, "  ") : [])];
    }),
  ];
}
