import type { Casualty } from "./record-fields.ts";

/** What the ConfigMap `rota-state` holds. */

export interface Pause {
  /** Unset pauses every policy. */
  policy?: string;
  reason?: string;
  by?: string;
  since: string;
  /** Never stored. Names a field that is badly written. The pause holds all the same. */
  flaw?: string;
}

/** Halts an OS version everywhere or, where the version was not known, one policy. */
export interface Halt {
  os?: string;
  version?: string;
  policy?: string;
  /** The node on which it failed. Empty if a person halted it. */
  node: string;
  by?: string;
  /** Unset for a rollback. */
  reason?: string;
  since: string;
}

/** `holds` are the pods'. `nodeHold` is never stored: an override of `holds` lifts it too, and a deadline does not. */
export type Overridable = "freezes" | "windows" | "holds" | "hooks" | "workloads" | "nodeHold";

export interface Override {
  nodes: string[];
  ignore: Overridable[];
  until: string;
  /** It counts only for a reboot that brings the node this version or a later one. */
  osVersion?: string;
  by?: string;
  reason?: string;
  since?: string;
}

/** A failure on an update that had come through elsewhere. A second halts it. */
export interface Strike extends Casualty {
  os?: string;
  version?: string;
  at: string;
}

export interface State {
  formatVersion: 1;
  pauses: Pause[];
  halts: Halt[];
  overrides: Override[];
  /** "os/version" for each version that a turn has soaked on, newest last. */
  soaked: string[];
  /** By entry of `soaked`, the kind of the node that was first. */
  firstKinds?: Record<string, string>;
  strikes?: Strike[];
  /** By node, the start of its last turn that caused a halt or a strike, so that a lifted halt stays lifted. */
  rollbacks: Record<string, string>;
  /** Never stored. Set if the ConfigMap cannot be understood, which stops every turn. */
  problem?: string;
  /** Never stored. Names the other fields that are badly written. They lift and prove nothing. */
  flaws?: string[];
}
