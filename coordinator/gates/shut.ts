import { plainText } from "../../shared/text.ts";
import { AdvisedError } from "../remote/calls.ts";

const ALERTS_NAMED = 3;

/**
 * Why a gate is shut. Every waiting node stores these words, so they hold no secret, and nothing that changes while the
 * cause stays the same: no times, counts or measured values.
 */
export class GateShut extends AdvisedError {}

export function firingAlerts(labelSets: readonly Record<string, string>[], fix: string): GateShut {
  const names = [...new Set(labelSets.map(({ alertname }) => plainText(alertname ?? "unnamed", 60)))].sort();
  const shown = names.slice(0, ALERTS_NAMED).join(", ") + (names.length > ALERTS_NAMED ? " and others" : "");
  return new GateShut(`firing alerts: ${shown}.`, fix);
}
