import { because } from "../api/causes.ts";
import * as names from "../api/names.ts";
import type { NodeRebootStatus } from "../api/node-reboot.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";
import type { Overridable } from "../api/state.ts";
import { messageOf } from "../errors.ts";
import { type Key, type KubeObject, keyOf, type Labels } from "../kube/objects.ts";
import { matches } from "../kube/selectors.ts";
import type { PodInfo } from "../model/cluster/pod.ts";
import { plainText } from "../text.ts";
import { parseDuration } from "../time/duration.ts";
import { isOpen, nextOpening, type Period, parseWindowText } from "../time/windows.ts";
import { stamp } from "./schedule.ts";

export interface NamespaceInfo {
  name: string;
  uid: string;
  labels: Labels;
  window?: string;
}

/** A pod, or a Namespace, which has no namespace of its own. */
export type RuleSource = Key & { uid: string };

export interface WorkloadWindow {
  subject: string;
  text: string;
}

/** What app teams ask of one node. */
export interface WorkloadRules {
  holds: { source: RuleSource; reason: string; fix?: string }[];
  windows: (WorkloadWindow & { source: RuleSource })[];
  malformed: { source: RuleSource; problem: string }[];
}

const MAX_HOOK_KEYS = 8;
const HOOK_KEY = new RegExp(names.KEY_PATTERN);

export function namespaceInfoOf({ metadata }: KubeObject): NamespaceInfo {
  const { name, uid, labels = {}, annotations } = metadata;
  return { name, uid, labels, window: annotations?.[names.WINDOW] };
}

export function subjectOf(source: RuleSource): string {
  return `${source.namespace ? "pod" : "namespace"}/${keyOf(source)}`;
}

/** A namespace that is not known yet is obeyed, because an unknown fact means wait. */
export function isObeyed(pod: PodInfo, namespace: NamespaceInfo | undefined, policy: PolicySpec): boolean {
  return pod.phase !== "Finished" && (!namespace || matches(policy.workloadRules.namespaceSelector, namespace.labels));
}

export function workloadRulesOf(
  pods: Iterable<PodInfo>,
  namespaces: ReadonlyMap<string, NamespaceInfo>,
  policy: PolicySpec,
): WorkloadRules {
  const rules: WorkloadRules = { holds: [], windows: [], malformed: [] };
  const visited = new Set<NamespaceInfo>();
  for (const pod of pods) {
    const namespace = namespaces.get(pod.namespace);
    if (!isObeyed(pod, namespace, policy)) continue;
    for (const key in pod.rules) addRule(rules, pod, key, pod.rules[key] ?? "");
    if (namespace?.window === undefined || visited.has(namespace)) continue;
    visited.add(namespace);
    addRule(rules, namespace, names.WINDOW, namespace.window);
  }
  return rules;
}

function addRule(rules: WorkloadRules, source: RuleSource, key: string, value: string): void {
  try {
    if (key === names.HOLD) rules.holds.push({ source, reason: plainText(value) || "no reason given" });
    else if (key === names.MIN_SOAK) parseDuration(value.trim());
    else if (key !== names.WINDOW) parseHookKeys(value);
    else if (parseWindowText(value)) rules.windows.push({ source, subject: subjectOf(source), text: value });
  } catch (error) {
    rules.malformed.push({ source, problem: `${key}: ${plainText(messageOf(error), 400)}` });
  }
}

/** What a pod's rules ask of the soak. A malformed value holds the node until `maxDelay`, and lengthens nothing. */
export function minSoakIn(rules: Labels | undefined): number {
  try {
    return parseDuration(rules?.[names.MIN_SOAK]?.trim() ?? "0s");
  } catch {
    return 0;
  }
}

export function parseHookKeys(text: string): string[] {
  const keys = text.split(",", MAX_HOOK_KEYS * 4).flatMap((key) => key.trim() || []);
  if (keys.length <= MAX_HOOK_KEYS && keys.every((key) => HOOK_KEY.test(key) && !names.RESERVED_KEY.test(key))) {
    return keys;
  }
  throw new Error(
    `"${plainText(text)}" is not a list of hooks. Write up to ${MAX_HOOK_KEYS} annotation keys with commas between, ` +
      'such as "example.com/flushed", outside kubernetes.io, k8s.io and rota.dev.',
  );
}

/** When app teams' rules stop counting for this node, if they have begun to delay it. */
export function delayDeadline(
  { delayedSince, backOff, need }: NodeRebootStatus,
  policy: PolicySpec,
): number | undefined {
  if (!delayedSince && !backOff) return undefined;
  const starts = [delayedSince, backOff?.workloadSince].flatMap((time) =>
    time && need && time >= need.since ? [Date.parse(time)] : [],
  );
  return starts.length > 0 ? Math.min(...starts) + parseDuration(policy.workloadRules.maxDelay) : undefined;
}

/** With a `maxDelay` of 0s it has run out before any rule has delayed the node. */
export function hasDelayRunOut(status: NodeRebootStatus, policy: PolicySpec, now: number): boolean {
  return (delayDeadline(status, policy) ?? now + parseDuration(policy.workloadRules.maxDelay)) <= now;
}

export function workloadBlockers(
  rules: WorkloadRules,
  policyWindows: Period[],
  lifted: readonly Overridable[],
  now: number,
): Blocker[] {
  const windows = lifted.includes("windows") ? [] : windowBlockers(rules.windows, policyWindows, now);
  if (lifted.includes("holds")) return windows;
  const holds = rules.holds.map<Blocker>(({ source, reason, fix }) => ({
    ...because("PodHold"),
    subject: subjectOf(source),
    message: `Pod ${keyOf(source)} holds this node: ${reason}.`,
    unblockedBy:
      fix ?? `Let the pod finish, or run: kubectl annotate pod -n ${source.namespace} ${source.name} ${names.HOLD}-`,
  }));
  const malformed = rules.malformed.map<Blocker>(({ source, problem }) => ({
    ...because("MalformedAnnotation"),
    subject: subjectOf(source),
    message: `${subjectOf(source)} has a malformed annotation. ${problem}`,
    unblockedBy: "Correct or remove the annotation.",
  }));
  return [...holds, ...malformed, ...windows];
}

export function windowBlockers(windows: readonly WorkloadWindow[], policyWindows: Period[], now: number): Blocker[] {
  if (windows.length === 0) return [];
  const texts = [...new Set(windows.map(({ text }) => text))].sort();
  const opening = commonOpening(texts, policyWindows, now);
  const until = opening === undefined ? undefined : stamp(opening);
  // Windows that never meet are all at fault, also whichever is open now.
  const atFault = windows.filter(({ text }) => until === undefined || !isOpen(parseWindowText(text), now));
  const outlook = until ? `All this node's windows are next open at ${until}.` : "This node's windows never overlap.";
  return atFault.map(({ subject, text }) => ({
    ...because("WorkloadWindow"),
    subject,
    message: `${subject} allows reboots only in "${plainText(text)}". ${outlook}`,
    unblockedBy: `${until ? "Wait, or change" : "Change"} its ${names.WINDOW} annotation.`,
    until,
  }));
}

const SEARCH_AGAIN_AFTER = 3_600_000;
const openings = new WeakMap<Period[], Map<string, { from: number; opening: number | undefined }>>();

/** Searching a year for an overlap is slow, and every pass asks again for every node, so the answer is kept. */
function commonOpening(texts: string[], policyWindows: Period[], now: number): number | undefined {
  const known = openings.get(policyWindows) ?? new Map();
  const key = texts.join("\n");
  const last = known.get(key);
  if (last && last.from <= now && now <= (last.opening ?? last.from + SEARCH_AGAIN_AFTER)) return last.opening;
  const opening = nextOpening([policyWindows, ...texts.map((text) => [parseWindowText(text)])], now);
  if (known.size > 10_000) known.clear();
  openings.set(policyWindows, known.set(key, { from: now, opening }));
  return opening;
}
