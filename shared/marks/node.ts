import * as z from "zod";
import * as names from "../api/names.ts";
import { isSameJson, readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Labels, Node } from "../kube/objects.ts";

/** What a turn puts on its Node. As the annotation `rota.dev/marks`, it lists the ones that are Rota's own (G5). */
export interface Marks {
  /** Names one stay in one phase. When it changes, the hook answers are cleared. */
  visit: string;
  hooks: string[];
  cordon: boolean;
  labels: Labels;
  annotations: Labels;
}

type Changes = Record<string, string | null>;

const Keys = z.record(z.string(), z.string()).catch({});
/** Each part stands alone, so that one damaged part does not leave the other marks behind. */
const StoredMarks: z.ZodType<Marks> = z.object({
  visit: z.string().catch(""),
  hooks: z.array(z.string()).catch([]),
  cordon: z.boolean().catch(false),
  labels: Keys,
  annotations: Keys,
});
const NO_MARKS: Marks = { visit: "", hooks: [], cordon: false, labels: {}, annotations: {} };

/**
 * The one patch that takes the Node to the wanted marks, or to none. A mark and the record that it is ours travel
 * together, because a crash between two writes would leave a mark that nobody owns. Send it as a compare-and-swap.
 */
export function marksPatch({ metadata, spec }: Node, wanted?: Marks): Patch | undefined {
  const recorded = metadata.annotations?.[names.MARKS];
  const ours = readAnnotation(StoredMarks, recorded).value ?? NO_MARKS;
  const target = wanted ?? NO_MARKS;
  // The phase label is Rota's by its name.
  const phase = metadata.labels?.[names.PHASE];
  const labels = settle(
    metadata.labels,
    { ...ours.labels, ...(phase !== undefined && { [names.PHASE]: phase }) },
    target.labels,
  );
  const annotations = settle(metadata.annotations, ours.annotations, target.annotations);

  // Claiming a cordon that is already there would make us lift an administrator's afterwards.
  const isCordoned = spec?.unschedulable ?? false;
  const cordon = target.cordon && (ours.cordon || !isCordoned);
  const unschedulable = cordonChange(isCordoned, ours.cordon, target.cordon);

  if (target.visit !== ours.visit) {
    for (const key of [...ours.hooks, ...target.hooks])
      if (metadata.annotations?.[key] !== undefined) annotations.changes[key] = null;
  }
  const record: Marks = { ...target, cordon, labels: labels.ours, annotations: annotations.ours };
  if (wanted ? !isSameJson(record, ours) : recorded !== undefined)
    annotations.changes[names.MARKS] = wanted ? JSON.stringify(record) : null;

  if (unschedulable === undefined && Object.keys({ ...labels.changes, ...annotations.changes }).length === 0)
    return undefined;
  return { metadata: { labels: labels.changes, annotations: annotations.changes }, spec: { unschedulable } };
}

/** Leaves Rota's cordon in place as someone else's, which no turn then lifts. */
export function disownCordonPatch(node: Node): Patch | undefined {
  const ours = recordedMarksOf(node);
  if (!ours?.cordon) return undefined;
  return { metadata: { annotations: { [names.MARKS]: JSON.stringify({ ...ours, cordon: false }) } } };
}

/** Whether the label that holds medik8s off is on the Node, and is Rota's own. */
export function barsRemediation(node: Node): boolean {
  const label = node.metadata.labels?.[names.MEDIK8S_EXCLUDE];
  return label !== undefined && recordedMarksOf(node)?.labels[names.MEDIK8S_EXCLUDE] === label;
}

/** Takes off that one mark, and its record. Send it as a compare-and-swap. */
export function allowRemediationPatch(node: Node): Patch | undefined {
  const ours = recordedMarksOf(node);
  if (!ours || !barsRemediation(node)) return undefined;
  const { [names.MEDIK8S_EXCLUDE]: _, ...labels } = ours.labels;
  const annotations = { [names.MARKS]: JSON.stringify({ ...ours, labels }) };
  return { metadata: { labels: { [names.MEDIK8S_EXCLUDE]: null }, annotations } };
}

export function hasOthersCordon(node: Node): boolean {
  return node.spec?.unschedulable === true && !recordedMarksOf(node)?.cordon;
}

function recordedMarksOf({ metadata }: Node): Marks | undefined {
  return readAnnotation(StoredMarks, metadata.annotations?.[names.MARKS]).value;
}

/** For a merge patch: null lifts the cordon, and undefined leaves it as it is. */
function cordonChange(isCordoned: boolean, isOurs: boolean, isWanted: boolean): true | null | undefined {
  if (isWanted) return isCordoned ? undefined : true;
  return isOurs && isCordoned ? null : undefined;
}

/** A key that someone else set, or whose value they have changed, is theirs. */
function settle(present: Labels = {}, recorded: Labels, wanted: Labels): { changes: Changes; ours: Labels } {
  const changes: Changes = {};
  const ours: Labels = {};
  for (const key of Object.keys({ ...recorded, ...wanted })) {
    if (present[key] !== undefined && present[key] !== recorded[key]) continue;
    const value = wanted[key];
    if (value !== undefined) ours[key] = value;
    if (value !== present[key]) changes[key] = value ?? null;
  }
  return { changes, ours };
}
