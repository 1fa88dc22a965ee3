import { stripVTControlCharacters } from "node:util";
import { whoAndWhy } from "../../shared/api/attribution.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { askerOf, type TurnSummary } from "../read/turns.ts";
import { advice, blocks, minuteOf, paint, prose, type Screen, span, table, warning } from "../screen.ts";
import type { PolicyProgress, StatusReport, WaitGroup } from "./report.ts";
import type { VersionSummary } from "./versions.ts";

/** How much of each list to show, and how many of its entries to explain. */
interface Detail {
  most: number;
  explained: number;
}

const EVERYTHING: Detail = { most: Number.POSITIVE_INFINITY, explained: Number.POSITIVE_INFINITY };
const LESS_AND_LESS: Detail[] = [
  { most: 12, explained: 6 },
  { most: 6, explained: 3 },
  { most: 4, explained: 2 },
  { most: 4, explained: 1 },
  { most: 4, explained: 0 },
  { most: 2, explained: 0 },
  { most: 1, explained: 0 },
];

/** Shows as much as fits on one screen, with a line to spare for the prompt. */
export function renderStatus(report: StatusReport, screen: Screen): string[] {
  let lines: string[] = [];
  for (const detail of screen.wide ? [EVERYTHING] : LESS_AND_LESS) {
    lines = blocks(
      noticeLines(report, screen, detail),
      [...policyLines(report, screen, detail), ...versionLines(report, screen, detail)],
      turnLines(report, screen, detail),
      waitingLines(report, screen, detail),
    );
    if (lines.reduce((rows, line) => rows + rowsOf(line, screen), 0) < screen.height) break;
  }
  return lines;
}

function rowsOf(line: string, { width }: Screen): number {
  return Math.max(1, Math.ceil(stripVTControlCharacters(line).length / width));
}

function rest(all: readonly unknown[], { most }: Detail, screen: Screen): string[] {
  return all.length > most ? [paint(screen, "dim", `… and ${all.length - most} more (-o wide shows all)`)] : [];
}

function noticeLines({ notices, overrides, time }: StatusReport, screen: Screen, detail: Detail): string[] {
  const all = [
    ...notices.map(({ message, since, unblockedBy }) => ({
      text: since ? `${message} (${span(since, time)} ago)` : message,
      unblockedBy,
    })),
    ...overrides.map(({ nodes, ignore, until, osVersion, ...who }) => ({
      text: `An override ignores ${ignore.join(", ")} on ${listOf(nodes)} for another ${span(time, until)}${osVersion ? `, to reach ${osVersion}` : ""}.${who.by ? ` It was made${whoAndWhy(who)}.` : ""}`,
      unblockedBy:
        nodes.length > 3
          ? "To cancel it, name its nodes to rota request --cancel. To cancel every override and request, run: rota request --cancel --all"
          : `To cancel it, run: rota request --cancel ${nodes.join(" ")}`,
    })),
  ];
  const shown = all
    .slice(0, detail.most)
    .flatMap(({ text, unblockedBy }, index) => [
      ...warning(screen, text),
      ...(unblockedBy && index < detail.explained ? advice(screen, unblockedBy, "  ") : []),
    ]);
  return [...shown, ...rest(all, detail, screen)];
}

function policyLines({ policies, time }: StatusReport, screen: Screen, detail: Detail): string[] {
  if (policies.length === 0) return ["There is no RebootPolicy for these nodes."];
  const isNarrow = screen.width < 110;
  const busyFirst = policies.toSorted((a, b) => Number(b.inTurn + b.waiting > 0) - Number(a.inTurn + a.waiting > 0));
  const rows = busyFirst
    .slice(0, detail.most)
    .map((policy) => [
      plainText(policy.name, isNarrow && !screen.wide ? 14 : 63),
      `${bar(policy, isNarrow ? 12 : 30, screen)} ${policy.upToDate}/${policy.nodes}`,
      String(policy.inTurn),
      String(policy.waiting),
      outlook(policy, time, screen),
    ]);
  return [
    ...table(screen, ["POLICY", "UP TO DATE", "IN TURN", "WAITING", "FINISH"], rows),
    ...rest(policies, detail, screen),
  ];
}

/** It is full only when every node is done, and a running turn always shows. */
function bar({ nodes, upToDate, inTurn, stalled }: PolicyProgress, width: number, screen: Screen): string {
  const done = nodes === 0 ? 0 : Math.min(Math.floor((width * upToDate) / nodes), width - Math.sign(inTurn));
  const busy = Math.min(Math.ceil((width * inTurn) / Math.max(nodes, 1)), width - done);
  return (
    paint(screen, "green", "█".repeat(done)) +
    paint(screen, stalled > 0 ? "red" : "yellow", "▒".repeat(busy)) +
    paint(screen, "dim", "·".repeat(width - done - busy))
  );
}

function outlook(policy: PolicyProgress, time: string, screen: Screen): string {
  const { nodes, upToDate, inTurn, waiting, blocked, stalled, estimatedFinish, nextWindow } = policy;
  if (stalled > 0) return paint(screen, "red", "stalled");
  if (inTurn + waiting === 0) {
    if (nodes === 0) return "no nodes";
    return upToDate === nodes ? "done" : "unknown";
  }
  if (estimatedFinish) {
    const when = screen.width < 110 ? "" : ` (${minuteOf(estimatedFinish)} UTC)`;
    const left = span(time, estimatedFinish);
    return `${left === "0s" ? "soon" : `in ~${left}${when}`}${blocked > 0 ? `, except ${blocked}` : ""}`;
  }
  if (inTurn === 0 && blocked === waiting) return paint(screen, "yellow", "blocked");
  return nextWindow ? `starts in ${span(time, nextWindow)}` : "no estimate yet";
}

function versionLines({ versions }: StatusReport, screen: Screen, { most }: Detail): string[] {
  const each = versions.map(({ version, running, staged, state }) => {
    const counts = [running > 0 && `runs on ${running}`, staged > 0 && `staged on ${staged}`].filter(Boolean);
    return `${plainText(version)} (${counts.join(", ") || "on no node"})${standingOf(state, staged)}`;
  });
  return each.length > 0 ? prose(screen, `Versions: ${listOf(each, Math.max(most, 2))}`, "", "  ") : [];
}

/** That no turn has soaked a version says nothing against it, and matters only while nodes wait to boot it. */
function standingOf(state: VersionSummary["state"], staged: number): string {
  if (state === "unproven") return staged > 0 ? " has not passed a soak yet" : "";
  return state === "proven" ? " has passed a soak" : ` is ${state}`;
}

function turnLines({ turns, time }: StatusReport, screen: Screen, detail: Detail): string[] {
  if (turns.length === 0) return [];
  const shown = turns.slice(0, detail.most);
  const rows = shown.map(({ node, slot, phase, phaseSince, startedAt, stall }) => [
    plainText(node),
    slot,
    stall ? paint(screen, "red", `${phase}, stalled`) : phase,
    span(phaseSince, time),
    span(startedAt, time),
  ]);
  const [head = "", ...lines] = table(screen, ["NODE", "SLOT", "PHASE", "IN PHASE", "IN TURN"], rows);
  const explained = shown.flatMap((turn, index) => [
    lines[index] ?? "",
    ...(index < detail.explained ? explainTurn(turn, screen) : []),
  ]);
  return [head, ...explained, ...rest(turns, detail, screen)];
}

function explainTurn(turn: TurnSummary, screen: Screen): string[] {
  const { stall } = turn;
  const detail = [askerOf(turn), turn.detail].filter(Boolean).join(" ");
  if (stall) return [...prose(screen, stall.message, "  "), ...advice(screen, stall.unblockedBy, "  ")];
  return detail ? prose(screen, detail, "  ") : [];
}

function waitingLines({ waiting, notices }: StatusReport, screen: Screen, detail: Detail): string[] {
  if (waiting.length === 0) return [];
  const shown = waiting.slice(0, Math.max(detail.most, 2));
  const rows = shown.map(({ code, nodes }) => [code, String(nodes.length), namesIn(nodes, screen)]);
  const [head = "", ...lines] = table(screen, ["WAITING FOR", "COUNT", "NODES"], rows);
  const isNews = ({ message }: WaitGroup): boolean => !notices.some((notice) => notice.message === message);
  const explained = shown.flatMap((group, index) => [
    lines[index] ?? "",
    ...(index < detail.explained && isNews(group) ? explainGroup(group, screen) : []),
  ]);
  const hint = `For one node's reasons, run: rota why ${waiting[0]?.nodes[0]}`;
  const more = waiting.length > shown.length ? `… and ${counted(waiting.length - shown.length, "more reason")}. ` : "";
  return [head, ...explained, paint(screen, "dim", more + hint)];
}

function explainGroup({ nodes, shared, message, unblockedBy, code }: WaitGroup, screen: Screen): string[] {
  const text = prose(screen, shared ? message : `For example, ${nodes[0]}: ${message}`, "  ");
  // The stalled turn, just above, has said what to do.
  return code === "Stalled" || /^Wait[^,:]*$/.test(unblockedBy)
    ? text
    : [...text, ...advice(screen, unblockedBy, "  ")];
}

function namesIn(nodes: string[], { width, wide }: Screen): string {
  if (wide) return nodes.join(", ");
  const room = Math.min(width, 120) - 36;
  return listOf(nodes, Math.max(1, Math.floor(room / ((nodes.at(-1)?.length ?? 0) + 2))));
}
