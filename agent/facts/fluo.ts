import * as z from "zod";
import { because } from "../../shared/api/causes.ts";
import { FLUO_PREFIX, FLUO_RECORD } from "../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { readAnnotation } from "../../shared/json.ts";
import type { Patch } from "../../shared/kube/api.ts";
import type { Labels, Node } from "../../shared/kube/objects.ts";
import type { Boot, SourceReading } from "../host/host.ts";

/** `--fluo-compat`: the keys that flatcar-linux-update-operator keeps on a Node between turns. */

/** People and Rota both write `reboot-needed`, so this says on which boot Rota last did, and what. */
const FluoRecord = z.object({
  bootId: z.string().min(1),
  needed: z.boolean(),
  /** It was Rota that set `reboot-ok`. */
  ok: z.boolean().optional(),
});
type FluoRecord = z.output<typeof FluoRecord>;

type Values = Record<string, string | undefined>;

const LABEL_VALUE = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

function recordOf({ metadata }: Node): FluoRecord | undefined {
  return readAnnotation(FluoRecord, metadata.annotations?.[FLUO_RECORD]).value;
}

function isTrue({ metadata }: Node, key: string): boolean {
  return metadata.annotations?.[FLUO_PREFIX + key] === "true";
}

export function isFluoRequested(node: Node, boot: Boot): boolean {
  const record = recordOf(node);
  return isTrue(node, "reboot-needed") && (!record || (record.bootId === boot.id && !record.needed));
}

export function fluoPauseBlockers({ metadata: { name, annotations } }: Node): Blocker[] {
  const key = `${FLUO_PREFIX}reboot-paused`;
  if (annotations?.[key] !== "true") return [];
  const unblockedBy = `Run: kubectl annotate node ${name} ${key}-`;
  return [
    {
      ...because("FluoPaused"),
      subject: "annotation/reboot-paused",
      message: `The node has the annotation ${key}.`,
      unblockedBy,
    },
  ];
}

export function fluoPatch(
  node: Node,
  status: NodeRebootStatus,
  boot: Boot,
  readings: readonly SourceReading[],
): Patch | undefined {
  const isRequested = isFluoRequested(node, boot);
  const needed =
    !isRequested && (status.need?.sources.some((source) => source !== "fluo" && source !== "maintenance") ?? false);
  const phase = status.turn?.phase;
  const ok = phase !== undefined && PHASE_RULES[phase].cordoned;
  const inProgress = ok && phase !== "AfterReboot";
  // A FLUO that is still installed has no lock but these two. Clearing them in its turn would let it start another.
  const isFluosTurn = !ok && !recordOf(node)?.ok && isTrue(node, "reboot-ok");
  const engine = readings.find((reading) => reading.engine)?.engine;
  const rebootNeeded = String(needed || isRequested);
  const labels = { id: boot.os, version: boot.version, group: boot.group, "reboot-needed": rebootNeeded };
  const annotations = {
    "reboot-needed": rebootNeeded,
    ...(!isFluosTurn && { "reboot-in-progress": String(inProgress), "reboot-ok": String(ok) }),
    status: engine?.status,
    "new-version": status.need?.targetVersion ?? engine?.newVersion,
    "last-checked-time": engine && String(engine.lastCheckedTime),
  };
  const record: FluoRecord = { bootId: boot.id, needed, ok: ok || undefined };
  const valid = Object.entries(labels).filter(([, value]) => LABEL_VALUE.test(value ?? ""));
  return patchTo(node, prefixed(Object.fromEntries(valid)), {
    ...prefixed(annotations),
    [FLUO_RECORD]: JSON.stringify(record),
  });
}

function prefixed(values: Values): Values {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [FLUO_PREFIX + key, value]));
}

function patchTo({ metadata }: Node, labels: Values, annotations: Values): Patch | undefined {
  const differs = (wanted: Values, present: Labels = {}): boolean =>
    Object.entries(wanted).some(([key, value]) => value !== undefined && value !== present[key]);
  return differs(labels, metadata.labels) || differs(annotations, metadata.annotations)
    ? { metadata: { labels, annotations } }
    : undefined;
}
