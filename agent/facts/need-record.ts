import type { Need, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { isStaged, isUpdateNeed } from "../../shared/api/turn.ts";
import { neededSinceOf } from "../../shared/rules/deadline.ts";
import { isSameVersion } from "../../shared/rules/version-order.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY } from "../../shared/time/duration.ts";
import { expectsNewVersion } from "./staged.ts";

/** What `deadline` and `rota report` go by. It follows needs and boots, so no number of turns can push it out. */

type NeedRecord = Pick<NodeRebootStatus, "servedNeeds" | "lapsedUpdate">;

/** An updater drops one update to fetch the next. After a longer gap, the first was taken back for good. */
const LONGEST_GAP = DAY;

/** `next` with the records that the step from `previous` calls for. */
export function withNeedRecord(previous: NodeRebootStatus, next: NodeRebootStatus, now: number): NodeRebootStatus {
  const isSameBoot = previous.host?.bootId === next.host?.bootId;
  const { servedNeeds, lapsedUpdate } = isSameBoot ? onSameBoot(previous, next, now) : onNewBoot(previous, next, now);
  const { need } = next;
  if (!need || !neededSinceOf(need)) return { ...next, servedNeeds, lapsedUpdate };

  const own = isSameBoot && previous.need ? (neededSinceOf(previous.need) ?? iso(now)) : need.since;
  const lapsed = isStaged(need) ? lapsedUpdate : undefined;
  const goesOn = lapsed && (lapsed.rebooted || now - Date.parse(lapsed.at) < LONGEST_GAP);
  const since = goesOn && lapsed.neededSince < own ? lapsed.neededSince : own;
  const dated: Need = { ...need, rebootNeededSince: since === need.since ? undefined : since };
  return { ...next, need: dated, servedNeeds, lapsedUpdate: lapsed ? undefined : lapsedUpdate };
}

function onSameBoot(previous: NodeRebootStatus, next: NodeRebootStatus, now: number): NeedRecord {
  const { need, servedNeeds, lapsedUpdate } = previous;
  const neededSince = neededSinceOf(need);
  if (!neededSince || !isStaged(need) || isStaged(next.need)) return { servedNeeds, lapsedUpdate };
  return { servedNeeds, lapsedUpdate: { neededSince, version: need?.targetVersion, at: iso(now) } };
}

function onNewBoot(previous: NodeRebootStatus, { host }: NodeRebootStatus, now: number): NeedRecord {
  const { need, servedNeeds = [] } = previous;
  const [fromVersion, version] = [previous.host?.version, host?.version];
  const isOldVersion = version !== undefined && version === fromVersion;
  const waitedSince = neededSinceOf(need);
  if (waitedSince && isOldVersion && expectsNewVersion(previous) && !isSameVersion(need?.targetVersion, version)) {
    const lapsedUpdate = { neededSince: waitedSince, version: need?.targetVersion, at: iso(now), rebooted: true };
    return { servedNeeds: previous.servedNeeds, lapsedUpdate };
  }

  // An updater may fall silent just before the reboot that it has asked for.
  const [lapsedUpdate, booted] = isOldVersion ? [previous.lapsedUpdate] : [undefined, previous.lapsedUpdate];
  const neededSince = waitedSince ?? booted?.neededSince;
  if (!neededSince || !host) return { servedNeeds: previous.servedNeeds, lapsedUpdate };
  const update = isUpdateNeed(need) || booted !== undefined;
  const rebootedAt = iso(Math.max(Date.parse(host.bootedAt), Date.parse(neededSince)));
  const lastUpdate = update ? [] : servedNeeds.filter((each) => each.update);
  return { servedNeeds: [{ neededSince, rebootedAt, update, fromVersion, version }, ...lastUpdate], lapsedUpdate };
}
