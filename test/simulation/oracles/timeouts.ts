import { SHORTEST_TIMEOUT } from "../model/policies.ts";
import type { World } from "../model/world.ts";
import type { Report } from "./turns.ts";

/** A phase is recorded a little after it begins. */
const SLACK = 2_000;
const TIMED_OUT = /\bwithin\b|timeout\b.* has passed/;

/**
 * Timeouts count elapsed time, whatever the clock is set to. That is judged for an agent which has seen the whole
 * phase, since a new process has only the wall clock to go by.
 */
export function checkTimeouts(world: World, report: Report): void {
  const { store, timeline, server } = world;
  const phases = new Map<string, { at: number; by: object }>();
  store.onChange("nodereboots", ({ name, before, after, by }) => {
    const [was, is] = [before?.status?.turn, after?.status?.turn];
    if (by.role !== "agent" || !is) return;
    const phase = phases.get(name);
    const verdict = was?.abort ? undefined : is.abort?.message;
    const text = verdict ?? (is.stalled && !was?.stalled && is.phase !== "AfterReboot" ? is.detail : undefined);
    const elapsed = timeline.now - (phase?.at ?? 0);
    // An unasked reboot begins the phase again, but does not move the deadline.
    if (
      was &&
      !is.unaskedReboots &&
      phase?.by === by &&
      elapsed < SHORTEST_TIMEOUT - SLACK &&
      TIMED_OUT.test(text ?? "")
    )
      report("Timeout", `${name} timed out after ${elapsed} ms in ${was.phase}: ${text}`);
    if (is.phase === was?.phase && is.id === was.id) return;
    const isPrompt = was && !by.isLate && server.hasBeenOpen && world.machines.get(name)?.agent?.isSound;
    if (isPrompt) phases.set(name, { at: timeline.now, by });
    else phases.delete(name);
  });
}
