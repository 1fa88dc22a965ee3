export const TURN_PHASES = [
  "BeforeReboot",
  "Draining",
  "AfterDrain",
  "Rebooting",
  "Maintenance",
  "AfterReboot",
  "AfterUncordon",
  "Soaking",
  "Aborting",
] as const;
export type TurnPhase = (typeof TURN_PHASES)[number];

export const PHASES = ["Idle", "Waiting", ...TURN_PHASES] as const;
export type Phase = (typeof PHASES)[number];

type HookPoint = "beforeReboot" | "afterDrain" | "afterReboot" | "afterUncordon" | "onAbort";

interface PhaseRules {
  cordoned: boolean;
  /** From here on the node may have rebooted, so nothing aborts and time alone frees nothing (G4). */
  mayHaveRebooted: boolean;
  hooks?: HookPoint;
}

export const PHASE_RULES: Record<TurnPhase, PhaseRules> = {
  BeforeReboot: { cordoned: false, mayHaveRebooted: false, hooks: "beforeReboot" },
  Draining: { cordoned: true, mayHaveRebooted: false },
  AfterDrain: { cordoned: true, mayHaveRebooted: false, hooks: "afterDrain" },
  Rebooting: { cordoned: true, mayHaveRebooted: true },
  Maintenance: { cordoned: true, mayHaveRebooted: true },
  AfterReboot: { cordoned: true, mayHaveRebooted: true, hooks: "afterReboot" },
  AfterUncordon: { cordoned: false, mayHaveRebooted: true, hooks: "afterUncordon" },
  Soaking: { cordoned: false, mayHaveRebooted: true },
  Aborting: { cordoned: false, mayHaveRebooted: false, hooks: "onAbort" },
};

/** `Released` is a slot that a person took back, and `NodeLost` one whose Node was deleted. */
export const OUTCOMES = ["Completed", "RolledBack", "Aborted", "Released", "NodeLost", "Withdrawn"] as const;
export type Outcome = (typeof OUTCOMES)[number];
