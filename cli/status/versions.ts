import type { FleetNode } from "../../coordinator/planner/index.ts";
import { type State, versionKey } from "../../shared/api/state.ts";
import { groupBy } from "../../shared/maps.ts";
import { isHaltOf } from "../../shared/rules/stops.ts";
import { versionRefusalOf } from "../../shared/rules/versions.ts";

export interface VersionSummary {
  version: string;
  running: number;
  staged: number;
  /** The worst that holds for a node that runs it or has it staged. */
  state: "unproven" | "proven" | "halted" | "denied";
}

/** Each version that runs, is staged or is halted, the most common first. */
export function versionsOf(fleetNodes: readonly FleetNode[], state: State): VersionSummary[] {
  const reported = fleetNodes.filter(({ status }) => status.host);
  const running = groupBy(reported, ({ status }) => status.host?.version);
  const staged = groupBy(reported, ({ status }) => status.need?.targetVersion);
  return [...new Set([...running.keys(), ...staged.keys(), ...state.halts.map(({ version }) => version)])]
    .filter((version) => version !== undefined)
    .map((version) => {
      const [runners = [], stagers = []] = [running.get(version), staged.get(version)];
      const standing = stateOf(version, runners, stagers, state);
      return { version, running: runners.length, staged: stagers.length, state: standing };
    })
    .sort((a, b) => b.running + b.staged - a.running - a.staged || a.version.localeCompare(b.version));
}

function stateOf(version: string, runners: FleetNode[], stagers: FleetNode[], state: State): VersionSummary["state"] {
  const nodes = [...runners, ...stagers];
  const systems = [...new Set(nodes.map(({ status }) => status.host?.os))];
  if (nodes.length === 0 || state.halts.some((halt) => systems.some((os) => isHaltOf(halt, os, version))))
    return "halted";
  const rules = new Set(nodes.map(({ pool }) => pool?.policy.spec.versions));
  // A bound that is meant for another OS says nothing of a version that only runs.
  const isRefused = [...rules].some((each) => {
    const refusal = each && versionRefusalOf(each, version);
    return refusal && (refusal !== "VersionIncomparable" || stagers.length > 0);
  });
  if (isRefused) return "denied";
  return systems.every((os) => state.soaked.includes(versionKey(os, version))) ? "proven" : "unproven";
}
