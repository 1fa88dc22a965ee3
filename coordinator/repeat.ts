import { messageOf } from "../shared/errors.ts";
import { type Alarm, NEVER } from "../shared/time/alarm.ts";
import { retryDelay } from "../shared/time/retry.ts";
import type { Job } from "./failure-log.ts";
import { restAfter } from "./pacing.ts";
import type { Term } from "./round.ts";

/** Fewer failures of a whole loop in a row than this are only logged: they take a few seconds. */
const LASTING_FAILURES = 7;

/** Runs `work` whenever the alarm rings or the time that it gave has come, until the term ends. It never rejects. */
export async function repeat(
  term: Term,
  name: string,
  alarm: Alarm,
  pause: number,
  work: () => Promise<number | undefined>,
  endsRest?: Alarm,
): Promise<void> {
  const { clock, log, signal, view } = term;
  const job: Job = { what: `run its task "${name}"` };
  for (let failures = 0; !signal.aborted; ) {
    try {
      const began = clock.monotonic();
      const working = work();
      // Each loop walks the cluster before its first await, so this is time that the process could do nothing else.
      const rest = Math.max(pause, restAfter(clock.monotonic() - began));
      const wakeAt = await working;
      failures = 0;
      term.failures.clear(job);
      if (rest > 0) await (endsRest?.wait(clock.now() + rest, signal) ?? clock.sleep(rest, signal));
      await alarm.wait(wakeAt ?? NEVER, signal);
    } catch (error) {
      log.warn({ task: name, error: messageOf(error), stale: view.problem }, "Failed, and will try again");
      if (++failures >= LASTING_FAILURES) term.failures.note(job, error);
      await clock.sleep(retryDelay(failures), signal);
    }
  }
}
