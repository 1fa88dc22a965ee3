import { keyOf } from "../../shared/kube/objects.ts";
import { groupBy } from "../../shared/maps.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { advice, blocks, paint, prose, type Screen, warning } from "../screen.ts";
import type { Impact } from "./causes.ts";
import type { WorkloadImpact } from "./judge.ts";

export interface ImpactReport {
  /** Set if only this namespace was looked at. */
  namespace?: string;
  workloads: WorkloadImpact[];
  assumptions: string[];
  unseen: string[];
}

const COLOURS = { Blocks: "red", Outage: "red", Interrupted: "yellow", Reduced: "yellow", None: "green" } as const;
const TALLIES: Record<Impact, string> = {
  Blocks: "would block a node",
  Outage: "would have an outage",
  Interrupted: "would be interrupted",
  Reduced: "would run short",
  None: "would not notice",
};
const MOST_NAMES = 3;
/** For the prompt, and the command above. */
const SPARE_LINES = 2;

export function renderImpact(report: ImpactReport, screen: Screen): string[] {
  const { workloads, assumptions, unseen } = report;
  const shown = workloads.filter((each) => screen.wide || notices(each));
  const groups = [...groupBy(shown, ({ impact, reason }) => `${impact} ${reason}`).values()];
  const head = prose(screen, headlineOf(report)).map((line) => paint(screen, "bold", line));
  const gaps = unseen.length > 0 ? warning(screen, `You may not read: ${unseen.join("; ")}.`) : [];
  const layOut = (full: number): string[] => {
    const rest = groups.slice(full).flat();
    const isCut = !screen.wide && (rest.length > 0 || groups.some(({ length }) => length > 1));
    const notes = [...assumptions, ...(isCut ? ["For every workload and its own fix: rota impact -o wide"] : [])];
    return blocks(
      head,
      ...groups.slice(0, full).map((group) => renderGroup(group, screen)),
      [...groupBy(rest, ({ impact }) => impact).values()].flatMap((each) => renderRest(each, screen)),
      [...gaps, ...prose(screen, notes.join(" ")).map((line) => paint(screen, "dim", line))],
    );
  };
  // The mildest causes give way until it fits on one screen.
  const heightOf = (lines: string[]): number =>
    lines.length + lines.filter((line) => line.length > screen.width).length;
  let full = groups.length;
  while (!screen.wide && full > 1 && heightOf(layOut(full)) > screen.height - SPARE_LINES) full--;
  return layOut(full);
}

function notices({ impact, reason }: WorkloadImpact): boolean {
  return impact !== "None" || reason === "EmptyDirLost";
}

function headlineOf({ workloads, namespace }: ImpactReport): string {
  const where = namespace ? ` in ${namespace}` : "";
  if (workloads.length === 0) return `No workloads are running${where}.`;
  const all = `${counted(workloads.length, "workload")}${where}`;
  if (!workloads.some(notices)) return `Of ${all}, none would notice a reboot of every node.`;
  const byFate = groupBy(workloads, ({ impact, reason }) =>
    reason === "EmptyDirLost" ? "would lose an emptyDir" : TALLIES[impact],
  );
  const tallies = [...byFate].map(([fate, { length }]) => `${length} ${fate}`);
  return `If every node rebooted, of ${all}: ${tallies.join(", ")}.`;
}

function titled(screen: Screen, impact: Impact, text: string): string[] {
  const [first = "", ...more] = prose(screen, text, `${impact}  `, "  ");
  return [paint(screen, COLOURS[impact], impact) + first.slice(impact.length), ...more];
}

function renderGroup(group: WorkloadImpact[], screen: Screen): string[] {
  const first = group[0] as WorkloadImpact;
  const fix = (workload: WorkloadImpact, indent: string): string[] =>
    workload.fix ? advice(screen, workload.fix, indent) : [];
  const body = screen.wide
    ? group.flatMap((each) => [
        ...prose(screen, `${each.kind} ${keyOf(each)}. ${each.detail}`, "  ", "    "),
        ...fix(each, "    "),
      ])
    : [...prose(screen, listOf(group.map(keyOf), MOST_NAMES), "  "), ...fix(first, "  ")];
  return [...titled(screen, first.impact, first.cause), ...body];
}

function renderRest(workloads: WorkloadImpact[], screen: Screen): string[] {
  const { impact } = workloads[0] as WorkloadImpact;
  return titled(screen, impact, listOf(workloads.map(keyOf), MOST_NAMES));
}
