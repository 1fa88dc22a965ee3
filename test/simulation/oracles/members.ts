import type { Pod } from "../../../shared/kube/objects.ts";
import { appOf, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * G8, judged when Rota evicts a Ready member or reboots the node under it. The model's sets may be short of one.
 *
 * Nobody can lock a pod, so another member counts only if it has been short ever since the turn entered that phase.
 * One that this turn took does not count, nor one that a moving turn of the same policy has or had.
 */
export function checkMembers(world: World, turns: Turns, report: Report): void {
  const { store, server, workloads } = world;
  const members = [...workloads.apps].flatMap(([app, { kind, replicas }]) =>
    kind === "StatefulSet"
      ? Array.from({ length: replicas }, (_, ordinal) => ({ app, name: `${app}-${ordinal}` }))
      : [],
  );
  if (members.length === 0) return;
  const hosted = new WeakMap<Turn, Set<string>>();
  const short = new Map<Turn, typeof members>();
  const isShort = (name: string, turn: Turn) => {
    const pod = store.get("pods", name);
    const others = [...turns.held.values()].filter((other) => other !== turn);
    const isChosen = (other: Turn) => other.pool === turn.pool && !other.isOpen && hosted.get(other)?.has(name);
    if (hosted.get(turn)?.has(name) || others.some(isChosen)) return false;
    return !serves(pod) || others.some(({ node, boot }) => boot && node === pod?.spec.nodeName);
  };
  const review = () => {
    for (const turn of turns.held.values()) {
      const here = members.filter(({ name }) => store.get("pods", name)?.spec.nodeName === turn.node);
      hosted.set(turn, new Set([...(hosted.get(turn) ?? []), ...here.map(({ name }) => name)]));
    }
    for (const [turn, suspects] of short) {
      const left = suspects.filter(({ name }) => isShort(name, turn));
      if (left.length > 0) short.set(turn, left);
      else short.delete(turn);
    }
  };
  for (const plural of ["pods", "leases"] as const) store.onChange(plural, review);
  turns.listeners.entered.push((turn) => {
    if (turn.recorded !== "Draining" && turn.recorded !== "Rebooting") return;
    const unguarded = members.filter(({ app }) => !store.get("poddisruptionbudgets", app));
    short.set(turn, unguarded);
    review();
  });

  const judge = (pod: Pod, node: string, how: string) => {
    const other = short.get(turns.latest.get(node) as Turn)?.find(({ app }) => app === appOf(pod));
    if (other && serves(pod)) report("G8", `${node} ${how} ${pod.metadata.name} while ${other.name} was short`);
  };
  server.on("evicted", (pod, { node = "", isLate }) => isLate || judge(pod, node, "evicted"));
  for (const machine of world.machines.values()) {
    machine.on("called", () => {
      if (turns.latest.get(machine.name)?.rules.drain !== "Skip") return;
      for (const pod of store.all("pods"))
        if (pod.spec.nodeName === machine.name) judge(pod, machine.name, "was told to reboot under");
    });
  }
}
