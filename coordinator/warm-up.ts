import { Alarm, NEVER } from "../shared/time/alarm.ts";
import type { Clock } from "../shared/time/clock.ts";
import { plan } from "./planner/grant/plan.ts";
import type { ClusterView } from "./view/cluster-view.ts";

const INTERVAL = 15_000;

/**
 * Has a standby plan now and then, and throws the plans away. A first pass sums up every node's pods and runs
 * uncompiled code, which in a large cluster would add most of a second to a failover. It never rejects.
 */
export async function keepWarm(view: ClusterView, clock: Clock, signal: AbortSignal): Promise<void> {
  const alarm = new Alarm(clock);
  view.onChange = alarm.ring;
  while (!signal.aborted) {
    await alarm.wait(NEVER, signal);
    if (view.problem || signal.aborted) continue;
    try {
      plan(view.snapshot({ gates: new Map(), mayReap: false }), clock.now());
    } catch {
      // The leader meets the same error, and reports it.
    }
    await clock.sleep(INTERVAL, signal);
  }
}
