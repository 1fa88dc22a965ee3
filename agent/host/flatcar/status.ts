import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { MINUTE, SECOND } from "../../../shared/time/duration.ts";
import type { Boot, SourceReading } from "../host.ts";
import type { Prefs } from "./disk.ts";

/** What update_engine's statuses and files mean. */

export type EngineStatus = NonNullable<SourceReading["engine"]>;

export const IDLE = "UPDATE_STATUS_IDLE";
export const STAGED = "UPDATE_STATUS_UPDATED_NEED_REBOOT";
const CHECKING = "UPDATE_STATUS_CHECKING_FOR_UPDATE";
const FAILED = "UPDATE_STATUS_REPORTING_ERROR_EVENT";
const INSTALLING = ["UPDATE_AVAILABLE", "DOWNLOADING", "VERIFYING", "FINALIZING"].map((s) => `UPDATE_STATUS_${s}`);
/** What a daemon that restarted while staged gives for the version. */
const NO_VERSION = "0.0.0";

/** The daemon runs flatcar-setgoodroot 45 s after its start. The rest is for that to finish. */
const MARKS_GOOD_AFTER = 50 * SECOND;
/** The latest uptime at which the daemon is taken to have started, if it was there when the agent first looked. */
const LATEST_UNSEEN_START = MINUTE;
/** And if it came later. But on the first boot of an update it may have been kept back for hours, by a health check. */
const LATEST_SEEN_START = 10 * MINUTE;

export function stagedVersion({ newVersion }: EngineStatus, { answer }: Prefs): string | undefined {
  return newVersion && newVersion !== NO_VERSION ? newVersion : answer?.version;
}

/** How the update checks have gone, as far as this process has heard. */
export interface Checks {
  latest?: EngineStatus;
  /** Undefined until one has been heard to end. */
  failing?: boolean;
}

/** A failure shows for an instant, and then looks like "no update". */
export function heard({ latest, failing }: Checks, next: EngineStatus): Checks {
  if (next.status === FAILED) return { latest: next, failing: true };
  const hasEnded = next.status === IDLE && latest !== undefined && latest.status !== FAILED;
  const foundNothing = hasEnded && (latest.status === CHECKING || next.lastCheckedTime > latest.lastCheckedTime);
  // A daemon that has restarted has checked nothing yet.
  const succeeded = next.status === STAGED || (foundNothing && next.lastCheckedTime > 0);
  return { latest: next, failing: succeeded ? false : failing };
}

/** For a check that ended before this process listened. It holds only while the daemon is idle. */
export function hasFailedOnDisk({ answer, stagedFrom }: Prefs): boolean {
  if (answer === undefined || answer.status === "noupdate") return false;
  return answer.status !== "ok" || stagedFrom?.version === "";
}

export function installObstacles({ status }: EngineStatus): Blocker[] {
  if (!INSTALLING.includes(status)) return [];
  return [
    {
      ...because("UpdateInProgress"),
      subject: "update-engine",
      message: "update_engine is installing an update, and until it ends nobody can tell what a reboot would boot.",
      unblockedBy: "Wait for it. `update_engine_client -status` on the node shows how far it is.",
    },
  ];
}

/** Nothing shows that the running partition has been marked good, but when the daemon does so is known. */
export interface Marking {
  isGood?: boolean;
  /** The uptime since which the daemon has been there. */
  upSince?: number;
  wasAway?: boolean;
}

/** No check has run since an update took effect. */
export function isFreshlyUpdated({ stagedFrom }: Prefs, { version }: Boot): boolean {
  return Boolean(stagedFrom?.version) && stagedFrom?.version !== version;
}

export function marked(before: Marking, engine: EngineStatus | undefined, prefs: Prefs, boot: Boot): Marking {
  if (before.isGood) return before;
  if (!engine) return { wasAway: true };
  const { uptime } = boot;
  const latestSeen = isFreshlyUpdated(prefs, boot) ? uptime : LATEST_SEEN_START;
  const upSince = before.upSince ?? Math.min(uptime, before.wasAway ? latestSeen : LATEST_UNSEEN_START);
  // It marks the partition before its first check.
  const hasChecked = engine.lastCheckedTime > 0 || [STAGED, FAILED, ...INSTALLING].includes(engine.status);
  return { upSince, isGood: hasChecked || uptime >= upSince + MARKS_GOOD_AFTER };
}

export const NOT_YET_GOOD: Blocker = {
  ...because("BootNotMarkedGood"),
  subject: "update-engine",
  message: "update_engine has not marked this boot good yet, so a reboot could return to the earlier version.",
  unblockedBy: "Wait: it does so 45 s after it starts.",
};

export const NEVER_MARKED_GOOD: Blocker = {
  ...NOT_YET_GOOD,
  message: "The node has been updated and update_engine is away, so a reboot could return to the earlier version.",
  unblockedBy: "Start update-engine.service on the node. It marks the boot good 45 s later.",
};
