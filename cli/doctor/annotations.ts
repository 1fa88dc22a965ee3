import { KEYS } from "../../shared/api/keys.ts";
import * as names from "../../shared/api/names.ts";
import type { Api } from "../../shared/kube/api.ts";
import { type KubeObject, keyOf, type Metadata } from "../../shared/kube/objects.ts";
import {
  DaemonSets,
  Deployments,
  Jobs,
  Namespaces,
  Nodes,
  Pdbs,
  Pods,
  type Resource,
  resource,
  StatefulSets,
} from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { holdValueMistake } from "../../shared/rules/workload-notices.ts";
import { meantBy } from "../../shared/spelling.ts";
import { plainText } from "../../shared/text.ts";
import { type Check, checked } from "./checks.ts";

/** Annotations and labels that were meant for Rota, and that it ignores or takes otherwise than they read. */

type Field = "annotations" | "labels";
type Marked = { metadata?: Partial<Metadata> };
type Templated = KubeObject & { spec?: { template?: Marked; jobTemplate?: Marked & { spec: { template: Marked } } } };

interface Mistake {
  message: string;
  fix: string;
}

const DOMAIN = "rota.dev/";
const FIELDS = { annotations: "an annotation", labels: "a label" } as const;
const KINDS: Resource[] = [
  ...[Nodes, Namespaces, Pdbs, DaemonSets, Pods, Deployments, StatefulSets, Jobs],
  resource("batch/v1", "CronJob", "cronjobs"),
];

const PLACES = new Map(Object.entries(KEYS).filter(([, { writer }]) => writer === "People"));
const SHORT_NAMES = [...PLACES.keys()].map((key) => key.slice(DOMAIN.length));

export async function annotationChecks(api: Api): Promise<Check[]> {
  const lists = await inParallel(KINDS, async (kind) => {
    const found: Mistake[] = [];
    // A controller's pods share their mistakes, and one of them is enough to name.
    const owners = new Set<string>();
    const take = (object: KubeObject): void => {
      const owner = object.metadata.ownerReferences?.[0]?.uid ?? object.metadata.uid;
      const mistakes = owners.has(owner) ? [] : mistakesIn(kind, object);
      if (mistakes.length > 0) owners.add(owner);
      found.push(...mistakes);
    };
    const listed = await unless(
      api.eachPage(kind, {}, (page) => page.forEach(take)),
      403,
    );
    return listed
      ? found
      : [
          {
            message: `You may not list ${kind.plural}, so they were not checked.`,
            fix: "Run this as someone who may.",
          },
        ];
  });
  const problems = lists.flat().map((mistake) => ({ result: "warn", ...mistake }) as const);
  return checked("Keys", problems, "No annotation or label for Rota is misspelt or misplaced.");
}

export function mistakesIn(kind: Resource, object: Templated): Mistake[] {
  const { metadata, spec } = object;
  const template = spec?.jobTemplate?.spec.template ?? spec?.template;
  const holder = `${kind.kind} ${keyOf(metadata)}`;
  const ownMistakes = (owner: Marked | undefined): Mistake[] =>
    keysOf(owner).flatMap(([field, key, value]) =>
      template?.metadata?.[field]?.[key] === undefined ? (mistakeOf(holder, kind, field, key, value) ?? []) : [],
    );
  return [
    ...ownMistakes(object),
    ...ownMistakes(spec?.jobTemplate),
    ...keysOf(template).flatMap((entry) => mistakeOf(`The pod template of ${holder}`, Pods, ...entry) ?? []),
  ];
}

function keysOf(marked: Marked | undefined): [Field, key: string, value: string][] {
  return (["annotations", "labels"] as const).flatMap((field) =>
    Object.entries(marked?.metadata?.[field] ?? {})
      .filter(([key]) => /^rota[./]/i.test(key))
      .map(([key, value]): [Field, string, string] => [field, key, value]),
  );
}

function mistakeOf(holder: string, kind: Resource, field: Field, key: string, value: string): Mistake | undefined {
  const place = PLACES.get(key);
  if (!place) return key in KEYS ? undefined : misspelling(holder, field, key);
  const rightField = place.form === "label" ? "labels" : "annotations";
  if (rightField !== field || !place.on.includes(kind.kind)) {
    const places = place.on.map((each) => (each === "Pod" ? "a pod (in the pod template)" : `a ${each}`));
    return {
      message: `${holder} has ${key} as ${FIELDS[field]}, which does nothing there.`,
      fix: `Make it ${FIELDS[rightField]} of ${places.join(" or ")}.`,
    };
  }
  const problem = key === names.HOLD ? holdValueMistake(value) : undefined;
  if (problem) return { message: `${holder}: ${problem}`, fix: "To end the hold, remove the annotation." };
  if (key === names.REAPER_OPT_IN && value !== "true" && value !== "false")
    return { message: `${holder} has ${key}: "${plainText(value)}", which does nothing.`, fix: 'Write "true".' };
  return undefined;
}

/** Labels in Rota's domain may be anyone's, such as the chart's pool label, so only a near miss counts there. */
function misspelling(holder: string, field: Field, key: string): Mistake | undefined {
  const meant = meantBy(key.replace(/^.*\/|^rota\.(dev\.)?/i, ""), SHORT_NAMES);
  if (!meant && (field === "labels" || !key.startsWith(DOMAIN))) return undefined;
  return {
    message: `${holder} has ${key}, which Rota does not know, so it does nothing.`,
    fix: meant ? `Write ${DOMAIN}${meant}.` : `Remove it, or write one of: ${SHORT_NAMES.join(", ")}.`,
  };
}
