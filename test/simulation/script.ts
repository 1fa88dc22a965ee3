import type { FaultName } from "./faults.ts";
import type { NodeSetup } from "./model/setup.ts";
import type { Burst, Cue, Strike } from "./scenario.ts";

/** For writing a scenario down. */

export function nodes(...pools: NodeSetup["pool"][]): NodeSetup[] {
  return pools.map((pool) => ({ need: "sentinel", pool, zone: "a", controlPlane: false }));
}

export function at(cue: Cue, ...strikes: (FaultName | [FaultName, Partial<Strike>])[]): Burst {
  const strikeOf = (fault: FaultName, details = {}) => ({ fault, delay: 0, duration: 30_000, offset: 0, ...details });
  return { cue, skip: 0, strikes: strikes.map((each) => (Array.isArray(each) ? strikeOf(...each) : strikeOf(each))) };
}
