import type { Casualty } from "../../../shared/api/record-fields.ts";
import type { Slot, Verdict } from "../../../shared/api/slot.ts";
import type { Evidence } from "../../../shared/api/soak-record.ts";
import type { State, Strike } from "../../../shared/api/state.ts";
import { plainText } from "../../../shared/text.ts";
import { findingOfSlot, type ReleaseFinding } from "./findings.ts";
import { Passages, type Records, type UpdateIdentity } from "./passages.ts";

/** Whether the end of a turn halts its update. The planner, the coordinator and `rota release` all ask this. */

export interface Testimony extends Records {
  slots: readonly Slot[];
}

/** What the rest of the cluster has seen of updates. */
export interface Experience {
  nodes: Records["nodes"];
  passages: Passages;
  /** The running turns that have shown more than that their node is not back yet. */
  failing: readonly ReleaseFinding[];
}

export const NO_BLAME: Verdict = { halts: false };
const MOST_OTHERS_ASKED = 20;

export function experienceOf(testimony: Testimony, state: State, now: number): Experience {
  const failing = testimony.slots.flatMap((slot) => {
    const finding = slot.state === "Accepted" ? findingOfSlot(slot, testimony, now) : undefined;
    return finding && (finding.ailment?.isLasting || finding.evidence?.length) ? [finding] : [];
  });
  return { nodes: testimony.nodes, passages: new Passages(testimony, state), failing };
}

export function verdictOn(finding: ReleaseFinding, { nodes, passages, failing }: Experience, state: State): Verdict {
  const { node, nodeKind, update, ailment, evidence = [] } = finding;
  const isCanary = (kind: string | undefined): boolean => passages.count(update, kind) === 0;
  const damning = evidence.find((each) => !each.single || isCanary(nodes.get(each.node)?.kind));
  if (damning) return { halts: true, reason: failureOf(damning) };
  if (ailment && !ailment.mayBeChance && isCanary(nodeKind))
    return { halts: true, reason: `its canary ${node} ${ailment.words}` };

  // Hardware dies too, so where the update has come through, one casualty may be chance.
  const own = casualtiesOf(finding);
  if (own.length === 0) return NO_BLAME;
  const others = failing.filter((other) => other.node !== node && isSameUpdate(other.update, update));
  const all = [
    ...own,
    ...others.slice(0, MOST_OTHERS_ASKED).flatMap(casualtiesOf),
    ...(state.strikes ?? []).filter((strike) => isAgainst(strike, update)),
  ];
  for (const casualty of own) {
    const second = all.find((other) => isApart(casualty, other));
    if (second) return { halts: true, reason: `${casualty.reason}, and ${second.reason}` };
  }
  return { halts: false, strike: own[0] };
}

export function isAgainst({ os, version, at }: Strike, update: UpdateIdentity): boolean {
  return os === update.os && version === update.version && (version !== undefined || Date.parse(at) > update.changedAt);
}

function isSameUpdate(a: UpdateIdentity, b: UpdateIdentity): boolean {
  return a.os === b.os && a.version === b.version;
}

function casualtiesOf({ node, ailment, evidence = [] }: ReleaseFinding): Casualty[] {
  return [
    ...(ailment?.isLasting ? [{ node, reason: `${node} ${ailment.words}` }] : []),
    ...evidence.map((each) => ({ node: each.node, workload: each.workload, reason: failureOf(each) })),
  ];
}

/** One bad machine explains all that fails on it, and one bad workload all its pods. */
function isApart(a: Casualty, b: Casualty): boolean {
  return a.node !== b.node && (a.workload === undefined || a.workload !== b.workload);
}

function failureOf({ pod, workload, node }: Evidence): string {
  return plainText(`pod ${pod} of ${workload} fails on ${node} with it`);
}
