import { because } from "../api/causes.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Amount } from "../api/policy-fields.ts";
import type { Blocker } from "../api/reasons.ts";
import type { Overridable } from "../api/state.ts";
import { compileFreeze, compileWindow, isOpen, nextChange, nextOpening, type Period } from "../time/windows.ts";

export interface Schedule {
  windows: Period[];
  /** Each window's own budget, in the same order. */
  budgets: (Amount | undefined)[];
  freezes: Period[];
}

/** Throws a UserError that names the field and the fix. */
export function compileSchedule({ windows, freezes }: PolicySpec): Schedule {
  return {
    windows: windows.map((window, index) => compileWindow(window, `spec.windows[${index}]`)),
    budgets: windows.map(({ maxUnavailable }) => maxUnavailable),
    freezes: freezes.map((freeze, index) => compileFreeze(freeze, `spec.freezes[${index}]`)),
  };
}

/** The first time, from `from` on, that is inside a window and outside every freeze. */
export function nextAllowed({ windows, freezes }: Schedule, from: number): number | undefined {
  const opening = nextOpening([windows], from);
  if (opening === undefined) return undefined;
  const thaw = thawAfter(freezes, opening);
  return thaw === opening ? opening : nextAllowed({ windows, freezes, budgets: [] }, thaw);
}

export function nextScheduleChange({ windows, freezes }: Schedule, from: number): number | undefined {
  return nextChange([...windows, ...freezes], from);
}

export function scheduleBlockers(
  schedule: Schedule,
  policy: string,
  lifted: readonly Overridable[],
  now: number,
): Blocker[] {
  const blockers: Blocker[] = [];
  const subject = `policy/${policy}`;
  const freezes = lifted.includes("freezes") ? [] : schedule.freezes;
  const thaw = thawAfter(freezes, now);
  if (thaw > now) {
    const until = stamp(thaw);
    const message = `Policy ${policy} is frozen until ${until}.`;
    blockers.push({ ...because("Freeze"), subject, message, unblockedBy: waitOrOverride("freezes"), until });
  }
  const { windows } = schedule;
  if (!lifted.includes("windows") && windows.length > 0 && !windows.some((window) => isOpen(window, now))) {
    const opening = nextAllowed({ ...schedule, freezes }, now);
    const until = opening === undefined ? undefined : stamp(opening);
    const message = `Policy ${policy} has no open window. ${until ? `The next opens at ${until}.` : "None opens within a year."}`;
    blockers.push({ ...because("PolicyWindow"), subject, message, unblockedBy: waitOrOverride("windows"), until });
  }
  return blockers;
}

/** A time for people: UTC, to the second. */
export function stamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

function thawAfter(freezes: readonly Period[], time: number): number {
  const freeze = freezes.find((period) => isOpen(period, time))?.occurrenceFrom(time);
  return freeze ? thawAfter(freezes, freeze.end) : time;
}

function waitOrOverride(what: Overridable): string {
  return `Wait or, for an urgent fix, run: rota request NODE --ignore ${what} --for 6h`;
}
