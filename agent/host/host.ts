import type { Blocker } from "../../shared/api/reasons.ts";

/** What the agent needs from its machine. The turn sees the machine through this alone. */
export interface Host {
  /** Read afresh on every call. Throws if the boot id cannot be read. */
  boot(): Promise<Boot>;
  /** The latest that each configured source has said, except FleetLock. */
  readings(): SourceReading[];
  /** Asks the sources again, because update_engine forgets a staged update without a signal. Never throws. */
  refresh(): Promise<void>;
  /** What on this machine forbids a reboot right now. One that cannot be ruled out is reported too. Never throws. */
  obstacles(): Promise<HostObstacle[]>;
  /** Whether a shutdown is under way, or undefined if that cannot be told. Never throws. */
  isShuttingDown(): Promise<boolean | undefined>;
  reboot(): Promise<RebootAnswer>;
  /** Runs a file from the hooks folder. Never throws. */
  runHook(run: HookRun, signal: AbortSignal): Promise<HookResult>;
}

export interface Boot {
  id: string;
  /** Milliseconds since the kernel started. */
  uptime: number;
  /** `ID`, and `OSTREE_VERSION` or else `VERSION_ID`, from os-release, without quotes. Undefined if unreadable. */
  os?: string;
  version?: string;
  /** Flatcar's update channel. */
  group?: string;
}

export interface SourceReading {
  source: "update-engine" | "sentinel";
  state: "Needed" | "NotNeeded" | "Unreadable";
  /** The staged version. Undefined for "0.0.0" and "". */
  version?: string;
  /** Why it is unreadable, and the fix. */
  problem?: string;
  /** update_engine's own words, for `--fluo-compat`. */
  engine?: { status: string; newVersion: string; lastCheckedTime: number };
}

export type HostObstacle = Blocker;

export type RebootAnswer =
  /** Accepted, or a shutdown was already under way. */
  | { outcome: "Accepted" }
  /** This call certainly started nothing. */
  | { outcome: "Refused"; error: string }
  /** No clear answer, so the machine may be going down. */
  | { outcome: "Unknown"; error: string };

export interface HookRun {
  name: string;
  timeout: number;
  env: Record<string, string>;
}

export interface HookResult {
  outcome: "Passed" | "Failed" | "TimedOut";
  /** The end of its output, or why it could not start, as plain text. */
  output: string;
}

/** What the FleetLock server asks the agent, once for each valid `pre-reboot` call. */
export type AskToReboot = () => Promise<{ granted: true } | { granted: false; kind: string; reason: string }>;
