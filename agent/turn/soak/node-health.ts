import { conditionOf, isReady, type Node } from "../../../shared/kube/objects.ts";
import { tolerates } from "../../../shared/kube/selectors.ts";
import { nodeInfoOf } from "../../../shared/model/cluster/node.ts";
import { type Amounts, quantityText } from "../../../shared/model/cluster/quantity.ts";
import type { PodShape } from "../../../shared/model/cluster/shape.ts";
import { meetsNodeRule, traitsOf } from "../../../shared/model/placement/host.ts";
import { isCritical } from "../../facts/pod-health.ts";
import { otherCauseOf, troubleWith } from "./not-ours.ts";
import { type Health, isUp, type SoakView, type Subject, type Trouble } from "./soak-view.ts";
import { placesOf } from "./successors.ts";

/** The soak's first question: is the node well? */

/** A new kernel may keep a little more for itself. */
const LEAST_SHARE: Amounts = { cpu: 0.9, memory: 0.9 };

export function nodeHealthOf(view: SoakView): Health {
  const { turn, node, subjects } = view;
  const away = "newBootId" in turn && nodeTrouble(node, turn.newBootId);
  const troubles = (away ? [away] : shortfallsOf(view)).map((message) => ({ message }));
  const health: Health = { troubles, excuses: [], standing: [] };
  for (const subject of subjects.filter(({ resident }) => resident)) {
    for (const place of placesOf(subject, view)) {
      if (place.pod && isUp(place.pod, view)) health.standing.push(place.pod);
      else if (place.pod || belongsHere(subject, view)) {
        const cause = otherCauseOf(place, subject, view);
        if (cause) health.excuses.push({ ...cause, subject, pod: place.name });
        else health.troubles.push(troubleWith(place, subject, view));
      }
    }
  }
  return health;
}

/** Whether it is well now, and has been so for `soak.minDuration` at some time on this boot. */
export function hasSettled(
  { troubles, standing }: Health,
  { turn, node, now, backAt, minDuration }: SoakView,
): boolean {
  const readyAt = Date.parse(conditionOf(node.status, "Ready")?.lastTransitionTime ?? "") || 0;
  const since = Math.max(backAt, readyAt, ...standing.map((pod) => pod.since));
  return turn.hasSettled === true || (troubles.length === 0 && now - since >= minDuration);
}

/** The answer for the coordinator. One failed probe does not take it back, and a node that never settles loses it. */
export function isWell(health: Health, view: SoakView): boolean {
  const { turn, now, brief } = view;
  const isBlip = ({ pod, isChurn }: Trouble): boolean => !!turn.well && (isChurn || now - (pod?.since ?? 0) < brief);
  const isEarly = !turn.unaskedReboots && now - view.backAt < view.timeout;
  return health.troubles.every(isBlip) && (isEarly || hasSettled(health, view));
}

/** A Node can stay Ready right through a reboot, so only its new boot id shows that the kubelet is back. */
export function nodeTrouble(node: Node, bootId: string): string | undefined {
  if (node.status?.nodeInfo?.bootID !== bootId) return "The Node does not report the new boot id yet.";
  return isReady(node) ? undefined : "The Node is not Ready.";
}

/** The critical DaemonSets that the node cannot serve pods without, whoever broke them. */
export function criticalTroublesOf(view: SoakView): Trouble[] {
  return view.subjects.flatMap((subject) => {
    const { resident, pods } = subject;
    const isNeeded = resident?.daemonSet && (resident.critical ?? pods.some(isCritical));
    if (!isNeeded || pods.some((pod) => isUp(pod, view)) || !belongsHere(subject, view)) return [];
    return placesOf(subject, view).map((place) => troubleWith(place, subject, view));
  });
}

/** CPU, memory, huge pages and the devices, whose names have a domain. */
export function offerOf(node: Node): Amounts {
  const all = Object.entries(nodeInfoOf(node).allocatable);
  const counts = (name: string): boolean => name in LEAST_SHARE || name.startsWith("hugepages-") || name.includes("/");
  return Object.fromEntries(all.filter(([name]) => counts(name)));
}

function shortfallsOf({ turn, node }: SoakView): string[] {
  const offer = offerOf(node);
  return Object.entries(turn.baseline?.allocatable ?? {}).flatMap(([name, was]) => {
    const is = offer[name] ?? 0;
    const story = `The Node offers ${is && quantityText(name, is)} of ${name}, and had ${quantityText(name, was)}.`;
    return is < was * (LEAST_SHARE[name] ?? 1) ? story : [];
  });
}

/** The DaemonSet controller tolerates the taints that Kubernetes itself sets. */
function belongsHere({ owner }: Subject, { ask, node }: SoakView): boolean {
  const { isGone, placement } = (owner.uid && ask("Owner", owner)) || {};
  if (isGone || !placement) return !isGone;
  const { nodeSelector, affinity, tolerations } = placement;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const own = node.spec?.taints?.filter(({ key }) => !key.startsWith("node.kubernetes.io/"));
  return admits({ ...node, spec: { taints: own } }, { nodeRule: { labels: nodeSelector, terms }, tolerations });
}

export function admits(node: Node, { nodeRule, tolerations }: Pick<PodShape, "nodeRule" | "tolerations">): boolean {
  const info = nodeInfoOf(node);
  return meetsNodeRule(nodeRule, info) && traitsOf(info).taints.every((taint) => tolerates(tolerations, taint));
}
