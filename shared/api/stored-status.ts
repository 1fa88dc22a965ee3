import type * as z from "zod";
import { checkJson } from "../json.ts";
import { whole } from "../kube/cache.ts";
import { extended } from "../records.ts";
import { type NodeReboot, NodeRebootStatus, type ServedNeed, type Turn } from "./node-reboot.ts";
import { withCause } from "./stored-causes.ts";
import { StoredTurn } from "./stored-turn.ts";

/** The one place where a NodeReboot is decoded. No other code knows that an earlier release may have written it. */

const STORED_FIELDS = new Map<string, z.ZodType>(Object.entries({ ...NodeRebootStatus.shape, turn: StoredTurn }));
/** The coordinator works these out afresh, so nothing waits for one that cannot be read. */
const DERIVED_FIELDS = ["waitReasons", "waitingFor"];

/** A NodeReboot as any release has stored it, in today's form. */
export function nodeRebootOf(stored: NodeReboot): NodeReboot {
  const reboot = whole(stored);
  if (!stored.status) return reboot;
  const status: NodeRebootStatus = { ...stored.status };
  for (const [field, written] of Object.entries(status)) {
    const schema = STORED_FIELDS.get(field);
    if (!schema || written === undefined) continue;
    const { value, problem } = checkJson(schema, written, `status.${field}`);
    if (problem === undefined) {
      if (field === "turn") status.turn = value as Turn;
      continue;
    }
    Reflect.deleteProperty(status, field);
    if (!DERIVED_FIELDS.includes(field)) reboot.unreadable ??= problem;
  }
  return { ...reboot, status: inTodaysForm(status) };
}

/** Fills in what earlier releases did not store. */
function inTodaysForm(stored: NodeRebootStatus): NodeRebootStatus {
  const { obstacles, waitReasons, host, need, turn } = stored;
  const changes: NodeRebootStatus = {};
  if (obstacles) changes.obstacles = obstacles.map(withCause);
  if (waitReasons) changes.waitReasons = waitReasons.map(withCause);
  if (host && !host.partition && need?.sources.includes("update-engine"))
    changes.host = extended(host, { partition: { version: need.targetVersion } });
  if (host?.version !== undefined && turn?.newBootId === host.bootId && turn.toVersion === undefined)
    changes.turn = { ...turn, toVersion: host.version };
  const served = stored.servedNeeds ? undefined : estimatedNeedOf(extended(stored, changes));
  if (served) changes.servedNeeds = [served];
  return extended(stored, changes);
}

/** 0.1.0 kept turns and not their needs. A need is at least as old as the first turn that tried to serve it. */
function estimatedNeedOf({ turn, history = [] }: NodeRebootStatus): ServedNeed | undefined {
  const turns = [...(turn ? [turn] : []), ...history].filter(({ maintenance }) => !maintenance);
  const bootOf = ({ timeline }: Pick<Turn, "timeline">): string | undefined =>
    timeline.find(({ phase }) => phase === "AfterReboot")?.at;
  const served = turns.filter(
    (each) => bootOf(each) && each.outcome !== "RolledBack" && !(each === turn && turn.rolledBack),
  );
  const updated = served.find(({ fromVersion, toVersion }) => fromVersion !== toVersion);
  const last = updated ?? served[0];
  const rebootedAt = last && bootOf(last);
  if (!last || !rebootedAt) return undefined;
  const before = served[served.indexOf(last) + 1];
  const tries = turns.slice(turns.indexOf(last), before && turns.indexOf(before));
  const neededSince = tries.at(-1)?.timeline[0]?.at ?? rebootedAt;
  const { fromVersion, toVersion: version } = last;
  return { neededSince, rebootedAt, update: updated !== undefined, fromVersion, version, estimated: true };
}
