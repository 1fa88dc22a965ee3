import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import { EMPTY_STATE, type Halt } from "../../shared/api/state.ts";
import { isReady, type Node } from "../../shared/kube/objects.ts";
import { haltBlockers } from "../../shared/rules/stops.ts";
import { unstagingAdvice } from "../../shared/rules/unstaging.ts";

/** What a command cannot keep from a machine that someone may have open. */

/** A halt aborts every other turn to its version, but does not keep a person from the power switch. */
export function unstoppedBy(scope: Pick<Halt, "os" | "version">, reboots: readonly NodeReboot[]): string[] {
  const state = { ...EMPTY_STATE, halts: [{ ...scope, node: "", since: "" }] };
  return reboots.flatMap(({ metadata, status: { turn, host, need } = {} }) =>
    turn?.phase === "Maintenance" && haltBlockers(state, turn.policy, host?.os, need).length > 0
      ? `${metadata.name} is in maintenance, and a power cycle would boot what it has staged. ${unstagingAdvice(host?.os)}`
      : [],
  );
}

/** Only its agent ends the phase, and its silence there is never a stall. */
export function stillDownWarning(node: Node): string[] {
  const { name } = node.metadata;
  if (isReady(node)) return [];
  return [`${name} is not Ready, and keeps any slot until it is back. If it will not be, run: rota release ${name}`];
}
