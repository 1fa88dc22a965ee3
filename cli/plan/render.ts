import { type Forecast, finishOf, type Prospects, type Wave } from "../../coordinator/planner/index.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { groupBy } from "../../shared/maps.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { counted } from "../output.ts";
import { advice, blocks, minuteOf, paint, prose, type Screen, span, table } from "../screen.ts";

export interface PlanReport extends Pick<Forecast, "time" | "waves" | "never">, Prospects {
  /** What the plan takes for granted. */
  assumptions: string[];
  /** Mistakes in the policies. */
  warnings?: string[];
}

const MOST_WAVES = 30;
const MOST_GROUPS = 10;
const BOUNDS: Record<NonNullable<Prospects["bound"]>["by"], string> = {
  Budget: "the budget",
  Window: "a window",
  Room: "room",
  Workload: "a workload",
  ControlPlane: "the control plane",
  Topology: "topologyKey",
  Ramp: "the ramp",
  Wait: "a wait",
};

export function renderPlan(report: PlanReport, screen: Screen): string[] {
  const { waves, never, assumptions, warnings = [] } = report;
  const warningLines = warnings.flatMap((text) => prose(screen, text)).map((line) => paint(screen, "yellow", line));
  if (waves.length + never.length === 0)
    return blocks(prose(screen, "No node needs a reboot. To see how a rollout would go, add --all."), warningLines);
  return blocks(
    prose(screen, headline(report)).map((line) => paint(screen, "bold", line)),
    waveLines(report, screen),
    prospectLines(report, screen),
    neverLines(report, screen),
    warningLines,
    assumptions.flatMap((text) => prose(screen, text)).map((line) => paint(screen, "dim", line)),
  );
}

function headline({ waves, never, time }: PlanReport): string {
  const nodes = waves.flatMap((wave) => wave.nodes).length;
  const end = finishOf(waves);
  const count = counted(new Set(waves.map(({ wave }) => wave)).size, "wave");
  const sentences = [
    nodes > 0 && `${counted(nodes, "node")} would reboot in ${count}, by ${minuteOf(end)} UTC (in ${span(time, end)}).`,
    never.length > 0 && `${counted(never.length, "node")} would never reboot as things stand.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function prospectLines({ bound, largestUsefulBudget, soonestFinish, waves }: PlanReport, screen: Screen): string[] {
  const isSooner = soonestFinish && Date.parse(soonestFinish) < finishOf(waves);
  const budget = isSooner
    ? `With maxUnavailable: ${largestUsefulBudget} it would end ${span(soonestFinish, iso(finishOf(waves)))} sooner, and more would not help.`
    : `A budget above ${largestUsefulBudget} would not help.`;
  const sentences = [bound && `It is bound by ${BOUNDS[bound.by]}: ${bound.message}`, largestUsefulBudget && budget];
  return sentences.flatMap((text) => (text ? prose(screen, text) : []));
}

function waveLines({ waves, time }: PlanReport, screen: Screen): string[] {
  if (waves.length === 0) return [];
  const hidden = screen.wide ? 0 : Math.max(0, waves.length - MOST_WAVES);
  const shown = waves.toSpliced(MOST_WAVES - 1, hidden);
  const isNarrow = screen.width < 120;
  const end = finishOf(waves);
  const rows = shown.map((wave) => [
    wave.wave === 0 ? "now" : String(wave.wave),
    minuteOf(wave.start),
    plainText(wave.policy, isNarrow ? 12 : 63),
    bar(wave, Date.parse(time), end, isNarrow ? 12 : 40, screen),
    screen.wide ? wave.nodes.join(", ") : namesIn(wave.nodes, isNarrow ? 16 : 40),
  ]);
  const [head = "", ...lines] = table(screen, ["WAVE", "STARTS (UTC)", "POLICY", "TIMELINE", "NODES"], rows);
  const windows = new Set<string>();
  const body = shown.flatMap(({ window, policy, waitedFor }, index) => {
    const gap = hidden > 0 && index === shown.length - 1 ? [`… ${hidden} more (-o wide shows all)`] : [];
    const opening = window && `Window of ${policy}: ${minuteOf(window.start)}, for ${span(window.start, window.end)}`;
    const isNew = opening && !windows.has(opening) && windows.add(opening);
    const notes = [...gap, ...(isNew ? [opening] : []), ...waitedFor.flatMap(waitNote)];
    return [
      ...notes.flatMap((note) => prose(screen, note, "      ")).map((line) => paint(screen, "dim", line)),
      lines[index] ?? "",
    ];
  });
  return [head, ...body];
}

function waitNote({ code, cause, subject }: Blocker): string[] {
  if (cause === "PolicyWindow") return [];
  if (code === "Canary") return ["Once the first node has soaked on the new version:"];
  if (cause === "PodHold") return [`When workloadRules.maxDelay ends the hold of ${subject}, or sooner:`];
  return [`After waiting for ${subject} (${code}):`];
}

function namesIn(nodes: string[], room: number): string {
  return listOf(nodes, Math.max(1, Math.floor(room / ((nodes[0]?.length ?? 0) + 2))));
}

function bar({ start, end }: Wave, from: number, to: number, width: number, screen: Screen): string {
  const column = (time: string): number => Math.round((width * Math.max(0, Date.parse(time) - from)) / (to - from));
  const left = Math.min(column(start), width - 1);
  const length = Math.max(1, column(end) - left);
  const dots = (count: number): string => paint(screen, "dim", "·".repeat(count));
  return dots(left) + paint(screen, "green", "█".repeat(length)) + dots(width - left - length);
}

function neverLines({ never }: PlanReport, screen: Screen): string[] {
  const entries = never.flatMap(({ node, reasons }) => reasons.map((reason) => ({ node, reason })));
  const groups = [...groupBy(entries, ({ reason }) => `${reason.code} ${reason.subject}`).values()];
  const shown = screen.wide ? groups : groups.slice(0, MOST_GROUPS);
  const each = shown.map((group) => {
    const names = listOf(
      group.map(({ node }) => node),
      screen.wide ? group.length : 5,
    );
    return group
      .slice(0, 1)
      .flatMap(({ reason: { code, message, unblockedBy } }) => [
        `${paint(screen, "red", "Never")}  ${names}  ${paint(screen, "yellow", code)}`,
        ...prose(screen, message, "  "),
        ...advice(screen, unblockedBy, "  "),
      ]);
  });
  const hidden = groups.length - shown.length;
  return blocks(...each, hidden > 0 ? [`… and ${counted(hidden, "more reason")} (-o wide shows all)`] : []);
}
