import type { Pod } from "../../../shared/kube/objects.ts";
import { APPS_NAMESPACE, appOf, DETACHED } from "../model/pods.ts";
import type { Actor } from "../model/store.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * What Rota may evict: in a drain, the pods of that node but its DaemonSet's, once it is cordoned and the first hooks
 * have passed. A pod that it has detached it may evict at any time, which G9 judges. It deletes none outright.
 */
export function checkEvictions(world: World, turns: Turns, report: Report): void {
  const { store, server, scenario } = world;
  const cordoned = new WeakSet<Turn>();
  const noteCordon = (node: string) => {
    const turn = turns.latest.get(node);
    if (turn && store.get("nodes", node)?.spec?.unschedulable) cordoned.add(turn);
  };
  turns.listeners.accepted.push(({ node }) => noteCordon(node));
  store.onChange("nodes", ({ name }) => noteCordon(name));

  const objection = (pod: Pod, { node, isLate }: Actor): string | undefined => {
    const turn = turns.latest.get(node ?? "");
    if (node && pod.spec.nodeName !== node) return "from another node";
    if (isLate || pod.metadata.annotations?.[DETACHED]) return undefined;
    if (appOf(pod) === "daemon") return "though a DaemonSet owns it";
    if (turn?.recorded !== "Draining") return `while its record said ${turn?.recorded}`;
    if (pod.metadata.labels?.undrained) return "though skipPodSelector selects it";
    if (turn.rules.drain === "Skip") return "under drain.mode: Skip";
    if (scenario.hooks !== "none" && !turn.answered.has("BeforeReboot")) return "before the first hook had passed";
    return cordoned.has(turn) ? undefined : "before the cordon";
  };
  server.on("evicted", (pod, by) => {
    const how = objection(pod, by);
    if (how) report("Eviction", `${by.name} evicted ${pod.metadata.name} ${how}`);
  });
  store.onChange("pods", ({ name, before, after, by }) => {
    if (!after && before?.metadata.namespace === APPS_NAMESPACE && by.role !== "other")
      report("Eviction", `${by.name} deleted ${name}`);
  });
}
