import type { HostWarning } from "../../shared/api/node-reboot.ts";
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
  obstacles(): Promise<Blocker[]>;
  /** Whether a shutdown is under way, or undefined if that cannot be told. Never throws. */
  isShuttingDown(): Promise<boolean | undefined>;
  reboot(): Promise<RebootAnswer>;
  /** The executable files in the hooks folder. Never throws. */
  hookFiles(): Promise<string[]>;
  /** Runs a file from the hooks folder. Never throws. */
  runHook(run: HookRun, signal: AbortSignal): Promise<HookResult>;
}

export interface Boot {
  id: string;
  /** Milliseconds since the kernel started. */
  uptime: number;
  /** `ID` in os-release. */
  os?: string;
  /** As rpm-ostree names it, or else os-release. Undefined if unreadable. */
  version?: string;
  /** Flatcar's update channel. */
  group?: string;
  /** What an ostree host would boot instead of what it runs, as rpm-ostree last said. */
  deployment?: OstreeDeployment | "Unreadable";
  /** What is amiss on the machine, whether or not it needs a reboot. */
  warnings?: HostWarning[];
}

export interface OstreeDeployment {
  version?: string;
  /** Only Zincati's own reboot boots it. Any other discards it. */
  isLocked: boolean;
  /** It was put first among those that are installed, and not staged as an update is. */
  isRollback?: boolean;
}

/** An update on Flatcar's other partition, which any reboot would boot. */
export interface Partition {
  version?: string;
  /** When its staging touched the sentinel file. */
  sentinelAt?: number;
}

export interface SourceReading {
  source: "update-engine" | "sentinel";
  state: "Needed" | "NotNeeded" | "Unreadable";
  /** The staged version. Undefined for "0.0.0" and "". */
  version?: string;
  /** Why it is unreadable or cannot vouch that no reboot is needed, and the fix. */
  problem?: string;
  /** The sentinel file's time. */
  touchedAt?: number;
  /** Also set after a reset of update_engine, for as long as its files tell. */
  partition?: Partition;
  /** When a person last said that they had unstaged an update. */
  unstagedAt?: number;
  obstacles?: Blocker[];
  /** update_engine's own words, for `--fluo-compat`. */
  engine?: { status: string; newVersion: string; lastCheckedTime: number };
}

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

export type ZincatiAnswer = { granted: true } | { granted: false; kind: string; reason: string };

/** What the FleetLock server asks the agent, once for each valid `pre-reboot` call. */
export type AskToReboot = () => Promise<ZincatiAnswer>;
