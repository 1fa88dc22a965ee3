import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { RELAXED } from "../api/names.ts";
import { readAnnotation } from "../json.ts";
import type { Api, Patch } from "../kube/api.ts";
import type { Key, ManagedFields, Pdb, PdbSpec } from "../kube/objects.ts";
import { Pdbs } from "../kube/resources.ts";

/** New values for fields of a PDB's spec, where `null` is an absent field. */
export type SpecChange = { [Field in keyof PdbSpec]?: PdbSpec[Field] | null };

/** The record that Rota keeps on a PDB from the patch that relaxes it until nothing of that is left. */
interface Relaxation {
  original: SpecChange;
  applied: SpecChange;
  /** Who owned which field before, so that the owner's next server-side apply meets no conflict. */
  managedFields: ManagedFields[];
  /** The spec that `kubectl apply` had last declared. */
  declared?: PdbSpec;
}

export const FIELD_MANAGER = "rota-reaper";
/** The API allows only one of the first two, so they are ours or the owner's together. */
const FIELD_GROUPS = [["minAvailable", "maxUnavailable"], ["selector"], ["unhealthyPodEvictionPolicy"]] as const;

const Requirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() });
const Count = z.union([z.number(), z.string()]).nullish();
const Change = z.strictObject({
  minAvailable: Count,
  maxUnavailable: Count,
  unhealthyPodEvictionPolicy: z.string().nullish(),
  selector: z
    .object({ matchLabels: z.record(z.string(), z.string()), matchExpressions: z.array(Requirement) })
    .partial()
    .nullish(),
});
/** The PDB's owner can edit the record, and the planner matches pods against its selector for the whole cluster. */
const StoredRelaxation = z.looseObject({
  original: Change,
  applied: Change,
  managedFields: z.array(z.looseObject({})),
});
const LastApplied = z.object({ spec: z.looseObject({}) });

export function relaxationOf({ metadata }: Pdb): Relaxation | undefined {
  return readAnnotation(StoredRelaxation, metadata.annotations?.[RELAXED]).value as Relaxation | undefined;
}

export function hasLapsed(pdb: Pdb): boolean {
  const applied = relaxationOf(pdb)?.applied;
  return applied !== undefined && (fieldsOf(applied).length === 0 || !isInPlace(pdb.spec, applied));
}

export function isInPlace(spec: PdbSpec, change: SpecChange): boolean {
  return isDeepStrictEqual(valuesOf(spec, fieldsOf(change)), change);
}

/** One patch, because a crash between two would leave a change that nobody can undo (G5). */
export function relaxPatch(pdb: Pdb, change: SpecChange): Patch {
  const earlier = relaxationOf(pdb);
  const fields = FIELD_GROUPS.filter((group) => group.some((field) => field in change)).flat();
  const record: Relaxation = {
    original: { ...valuesOf(pdb.spec, fields), ...earlier?.original },
    applied: { ...earlier?.applied, ...valuesOf(pdb.spec, fields), ...change },
    managedFields:
      earlier?.managedFields ?? (pdb.metadata.managedFields ?? []).filter(({ subresource }) => !subresource),
    declared: earlier ? earlier.declared : declaredOf(pdb),
  };
  return { metadata: { annotations: { [RELAXED]: JSON.stringify(record) } }, spec: change };
}

/**
 * The next of the two patches that undo a relaxation. The first puts back each value that is still ours, which
 * makes us its field manager. The second, which changes no field, hands that back and removes the record.
 */
export function restorePatch(pdb: Pdb): Patch | undefined {
  const record = relaxationOf(pdb);
  if (!record) return undefined;
  if (fieldsOf(record.applied).length === 0) {
    const managedFields = handedBack(pdb.metadata.managedFields ?? [], record.managedFields);
    // An empty list would leave them as they are.
    return {
      metadata: { annotations: { [RELAXED]: null }, managedFields: managedFields.length > 0 ? managedFields : [{}] },
    };
  }
  const stillOurs = FIELD_GROUPS.filter((group) => group.every((field) => isStillOurs(pdb, record, field))).flat();
  const emptied: Relaxation = { ...record, original: {}, applied: {} };
  const spec = valuesOf(record.original, stillOurs);
  // A merge patch would otherwise keep the expressions that were added to a selector that had none.
  const selector = spec.selector && { selector: { matchExpressions: null, ...spec.selector } };
  return { metadata: { annotations: { [RELAXED]: JSON.stringify(emptied) } }, spec: { ...spec, ...selector } };
}

export async function restorePdb(api: Api, start: Key | Pdb): Promise<Pdb | undefined> {
  const options = { fieldManager: FIELD_MANAGER };
  const restored = await api.update(Pdbs, start, restorePatch, options);
  return restored && api.update(Pdbs, restored, restorePatch, options);
}

/** An owner who follows Rota's advice applies the very value that Rota has set, and that is then the owner's. */
function isStillOurs(pdb: Pdb, { applied, original, declared }: Relaxation, field: keyof PdbSpec): boolean {
  const value = applied[field];
  if (!(field in applied) || !isDeepStrictEqual(pdb.spec[field] ?? null, value)) return false;
  if (value === null || isDeepStrictEqual(value, original[field])) return true;
  const isShared = pdb.metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager !== FIELD_MANAGER && fieldsV1?.["f:spec"]?.[`f:${field}`],
  );
  const isNewlyDeclared =
    isDeepStrictEqual(declaredOf(pdb)?.[field], value) && !isDeepStrictEqual(declared?.[field], value);
  return !isShared && !isNewlyDeclared;
}

function declaredOf({ metadata }: Pdb): PdbSpec | undefined {
  const applied = metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  return readAnnotation(LastApplied, applied).value?.spec;
}

/** A manager that has not written since gets its old entry back. One that has, has said what it owns. */
function handedBack(current: ManagedFields[], saved: ManagedFields[]): ManagedFields[] {
  const isSame = (a: ManagedFields, b: ManagedFields): boolean =>
    a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
  const others = current.filter(({ manager }) => manager !== FIELD_MANAGER);
  return [
    ...others.map((entry) => saved.find((old) => isSame(old, entry) && old.time === entry.time) ?? entry),
    ...saved.filter((old) => !others.some((entry) => isSame(old, entry))),
  ];
}

function fieldsOf(change: SpecChange): (keyof PdbSpec)[] {
  return Object.keys(change) as (keyof PdbSpec)[];
}

function valuesOf(spec: SpecChange, fields: readonly (keyof PdbSpec)[]): SpecChange {
  return Object.fromEntries(fields.map((field) => [field, spec[field] ?? null]));
}
