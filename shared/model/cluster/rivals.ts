import type { PodInfo } from "./pod.ts";

const RIVAL_AGENTS = ["kured", "flatcar-linux-update-agent", "container-linux-update-agent"];
const RIVAL_OPERATORS = ["flatcar-linux-update-operator", "container-linux-update-operator"];
const RIVAL_NAMESPACES = ["kube-system", "kured", "reboot-coordinator"];

function goesBy({ labels, owner, namespace, reachesHost }: PodInfo, names: string[]): string | undefined {
  // No maxDelay bounds this wait, so a label on an app team's pod must not be enough to cause it.
  if (!reachesHost && !RIVAL_NAMESPACES.includes(namespace)) return undefined;
  return names.find(
    (name) =>
      labels.app === name || labels.name === name || labels["app.kubernetes.io/name"] === name || owner?.name === name,
  );
}

/** The name of the other rebooter that this pod is an agent of. */
export function rivalAgentOf(pod: PodInfo): string | undefined {
  return goesBy(pod, RIVAL_AGENTS);
}

/** FLUO's operator acts on every node's annotations, wherever it runs. */
export function isRivalOperator(pod: PodInfo): boolean {
  return goesBy(pod, RIVAL_OPERATORS) !== undefined;
}

export function rivalNameOf(pod: PodInfo): string | undefined {
  return goesBy(pod, [...RIVAL_AGENTS, ...RIVAL_OPERATORS]);
}
