import * as z from "zod";
import { BoundedCache } from "../bounded-cache.ts";
import { type Reading, readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import { type Lease, microTime } from "../kube/objects.ts";
import { ensure } from "../maps.ts";
import { iso } from "../time/clock.ts";
import { type Attribution, StoredAttribution } from "./attribution.ts";
import * as names from "./names.ts";
import type { Turn } from "./node-reboot.ts";
import type { Outcome } from "./phases.ts";
import { Casualty, Time } from "./record-fields.ts";
import { StoredPolicy } from "./stored-policy.ts";
import { StoredTurn } from "./stored-turn.ts";

const Allowance = z.object({
  /** How many the turn may have gone at once. */
  pods: z.int(),
  /** How many that were down at the grant do not count against the floor. */
  excused: z.int().optional(),
  /** How far below the floor it may go with pods that have no better way. */
  relief: z.int().optional(),
});
export type Allowance = z.output<typeof Allowance>;

/** What a turn may do to workloads (G8). Each workload, PDB and pod goes by a digest of its name. */
const Terms = z.object({
  /** A PDB or a Deployment that is not listed has none. */
  allowances: z.record(z.string(), Allowance),
  /** The pods that have no other node, and those that have none while they still run. */
  stranded: z.array(z.string()).optional(),
  unsurged: z.array(z.string()).optional(),
  /** Those of them that may not use an allowance's relief, which is there only in case the drain times out. */
  floored: z.array(z.string()).optional(),
  /** How many pods to take a workload to want, if its `scale` cannot be read and the node goes all the same. */
  assumed: z.record(z.string(), z.int()).optional(),
});
export type Terms = z.output<typeof Terms>;

/** What the coordinator decided, as the slot carries it. It outlives the Node. */
const Grant = z.object({
  id: z.string().min(1),
  node: z.string(),
  nodeUid: z.string(),
  /** The coordinator that made it. */
  by: z.string(),
  /** Its version. Only an agent of that version may accept. */
  coordinatorVersion: z.string().optional(),
  at: Time,
  policy: z.string(),
  policyRevision: z.string(),
  policySpec: StoredPolicy,
  os: z.string().optional(),
  targetVersion: z.string().optional(),
  /** Whether an update was staged, known or not. */
  staged: z.boolean().optional(),
  /** Whether the node needed an update of any kind. An earlier release did not say. */
  forUpdate: z.boolean().optional(),
  nodeKind: z.string().optional(),
  zone: z.string().optional(),
  /** It was granted without the checks that only a reboot needs. */
  maintenance: z.boolean().optional(),
  controlPlane: z.boolean(),
  /** The PDBs of the pods that the turn will evict or take down, as "namespace/name". */
  pdbs: z.array(z.string()),
  /** Of those, the ones that say "never", where the reaper may act and leaves it to the drain to surge instead. */
  surgePdbs: z.array(z.string()).optional(),
  /** An earlier release granted none. */
  terms: Terms.optional(),
});
export type Grant = z.output<typeof Grant>;

/** A Lease's annotations may take 256 KiB, and the agent's copy of its turn needs most of that. */
export const MOST_GRANT_BYTES = 64 * 1024;

/** What the end of a turn does to its update. */
const Verdict = z.object({
  halts: z.boolean(),
  reason: z.string().max(1000).optional(),
  /** A failure that halts nothing unless a second follows. */
  strike: Casualty.optional(),
});
export type Verdict = z.output<typeof Verdict>;

/** Who takes a slot from its turn, and the verdict that they were shown. */
export type Releaser = Attribution & { verdict: Verdict };

/** `of` is the id of the turn. */
const Release = StoredAttribution.extend({ node: z.string(), verdict: Verdict.optional() });
export type Release = z.output<typeof Release>;

export interface Slot {
  name: string;
  namespace?: string;
  resourceVersion: string;
  policy: string;
  state: "Free" | "Reserved" | "Offered" | "Accepted";
  /** Empty when free. */
  holder: string;
  /** A free slot keeps its last grant and turn. */
  grant?: Grant;
  turn?: Turn;
  /** Why a held slot has no grant. No agent can finish such a turn. */
  unreadable?: string;
  renewedAt: number;
  outcome?: string;
  releasedAt?: number;
  completedAt?: number;
  /** It stays while later turns use the slot, for the released agent may be down. */
  release?: Release;
}

/** A holder that has been silent this long has stalled. Its slot is still its own (G4). */
export const SLOT_DURATION = 120_000;

const READINGS_KEPT = 4;

/** Checking a policy costs ten times its parsing, and one step reads the same slot several times. */
function remembering<T>(schema: z.ZodType<T>): (text: string | undefined) => Reading<T | undefined> {
  const readings = new BoundedCache<Reading<T | undefined>>(READINGS_KEPT);
  return (text) =>
    text === undefined ? { value: undefined } : ensure(readings, text, () => readAnnotation(schema, text));
}

const readGrant = remembering(Grant);
const readTurn = remembering(StoredTurn);

export function slotName(policy: string, index: number): string {
  return `reboot-${policy}-${index}`;
}

/** Undefined for a Lease that is not a slot. One that cannot be understood counts as accepted if anyone holds it. */
export function slotOf({ metadata, spec }: Lease): Slot | undefined {
  const policy = /^reboot-(.+)-\d+$/.exec(metadata.name)?.[1];
  if (!policy) return undefined;
  const { name, namespace, resourceVersion, labels = {}, annotations = {} } = metadata;
  const holder = spec?.holderIdentity ?? "";
  const { value: grant, problem = "it is missing" } = readGrant(annotations[names.SLOT_GRANT]);
  // An agent writes its copy again if it cannot be read.
  const copy = grant && readTurn(annotations[names.SLOT_TURN]).value;
  const turn = copy?.id === grant?.id && copy?.timeline.length ? copy : undefined;
  const label = labels[names.PHASE];
  const pending = grant && !turn && (label === "Reserved" || label === "Offered") ? label : undefined;
  return {
    name,
    namespace,
    resourceVersion,
    policy,
    state: holder ? (pending ?? "Accepted") : "Free",
    holder,
    grant,
    turn,
    unreadable: holder && !grant ? `${names.SLOT_GRANT}: ${problem}` : undefined,
    renewedAt: Date.parse(spec?.renewTime ?? metadata.creationTimestamp),
    outcome: annotations[names.SLOT_OUTCOME],
    releasedAt: Date.parse(annotations[names.SLOT_RELEASED_AT] ?? "") || undefined,
    release: readAnnotation(Release, annotations[names.SLOT_RELEASED_BY]).value,
    completedAt: Date.parse(annotations[names.SLOT_COMPLETED_AT] ?? "") || undefined,
  };
}

export function slotsOf(leases: readonly Lease[]): Slot[] {
  return leases.flatMap((lease) => slotOf(lease) ?? []);
}

export function isHeldFor(slot: Slot | undefined, node: string, grantId: string): slot is Slot {
  return slot?.holder === node && slot.grant?.id === grantId;
}

export function reservePatch(grant: Grant): Patch {
  const time = microTime(Date.parse(grant.at));
  return {
    metadata: {
      labels: { [names.SLOT_POLICY]: grant.policy, [names.PHASE]: "Reserved" },
      annotations: { [names.SLOT_GRANT]: JSON.stringify(grant) },
    },
    spec: {
      holderIdentity: grant.node,
      acquireTime: time,
      renewTime: time,
      leaseDurationSeconds: SLOT_DURATION / 1000,
    },
  };
}

export function offerPatch(now: number): Patch {
  const stale = { [names.SLOT_TURN]: null, [names.SLOT_OUTCOME]: null };
  return {
    metadata: { labels: { [names.PHASE]: "Offered" }, annotations: stale },
    spec: { renewTime: microTime(now) },
  };
}

/** Accepts the slot, renews it and mirrors the turn, all in one. */
export function holdPatch(turn: Turn, now: number): Patch {
  return {
    metadata: { labels: { [names.PHASE]: turn.phase }, annotations: { [names.SLOT_TURN]: JSON.stringify(turn) } },
    spec: { renewTime: microTime(now) },
  };
}

export function freePatch(outcome: Outcome, now: number, turn?: Turn): Patch {
  const annotations = {
    [names.SLOT_OUTCOME]: outcome,
    ...(outcome !== "Withdrawn" && { [names.SLOT_RELEASED_AT]: iso(now) }),
    ...((outcome === "Completed" || outcome === "RolledBack") && { [names.SLOT_COMPLETED_AT]: iso(now) }),
    ...(turn && { [names.SLOT_TURN]: JSON.stringify(turn) }),
  };
  return { metadata: { labels: { [names.PHASE]: null }, annotations }, spec: { holderIdentity: "" } };
}

export function releasePatch({ holder, grant }: Slot, who: Releaser, now: number): Patch {
  const { metadata, spec } = freePatch("Released", now) as { metadata: { annotations: object }; spec: object };
  const release: Release = { ...who, of: grant?.id ?? "", node: holder };
  const annotations = { ...metadata.annotations, [names.SLOT_RELEASED_BY]: JSON.stringify(release) };
  return { metadata: { ...metadata, annotations }, spec };
}
