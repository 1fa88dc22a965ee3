import type { Machine } from "../model/machine.ts";
import { isAppPod, isFinished } from "../model/pods.ts";
import { HOOK_KEYS, isWindowOpen, PHASE_LABEL } from "../model/policies.ts";
import type { Process } from "../model/process.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * G2 and G3, judged when logind is called, and G3 also when a maintenance begins.
 *
 * The slot may be taken and the Node deleted between the agent's read and its call. That excuses the call
 * only if the read was a consistent one, made by that process, after the turn entered `Rebooting` and after any earlier
 * call. The window has no such race, but is judged by the agent's own clock. A pod excuses itself only by arriving
 * after the drain began, which takes a person's uncordon.
 */
export function checkReboots(world: World, turns: Turns, report: Report): void {
  for (const machine of world.machines.values()) watchMachine(world, machine, turns, report);
}

function watchMachine(world: World, machine: Machine, turns: Turns, report: Report): void {
  const { store, server, scenario } = world;
  const { name } = machine;
  /** What the agent has seen for itself since it last had to look again. */
  let seen: { slot?: Turn; nodeUid?: string; by?: object } = {};
  const toDrain = new WeakMap<Turn, string[]>();
  const workloadPods = () =>
    store
      .all("pods")
      .filter(
        (pod) => pod.spec.nodeName === name && isAppPod(pod) && !isFinished(pod) && !pod.metadata.labels?.undrained,
      )
      .map(({ metadata }) => `${metadata.name} (${metadata.uid})`);

  server.on("read", (request, by) => {
    if (by.node !== name) return;
    if (seen.by !== by) seen = { by };
    const named = request.name ?? request.query?.fieldSelector?.replace("metadata.name=", "");
    if (request.plural === "leases" && named) seen.slot = turns.held.get(named);
    if (request.plural === "nodes") seen.nodeUid ??= store.get("nodes", name)?.metadata.uid;
  });
  store.onChange("nodereboots", ({ name: changed, before, after }) => {
    if (changed === name && after?.status && after.status.phase !== before?.status?.phase) seen = {};
  });
  store.onChange("nodes", ({ name: changed, before, after, by }) => {
    const turn = turns.latest.get(name);
    const phase = after?.metadata.labels?.[PHASE_LABEL] ?? "";
    if (changed !== name || !turn) return;
    if (phase === "Draining" && !toDrain.has(turn)) toDrain.set(turn, workloadPods());
    const [was, is] = [before, after].map((node) => node?.metadata.annotations?.[HOOK_KEYS[phase] ?? ""]);
    if (by.role === "other" && is === "true" && was !== is) turn.answered.set(phase, machine.boot);
  });
  machine.on("hookPassed", (phase) => turns.latest.get(name)?.answered.set(phase, machine.boot));

  const leftUndone = (turn: Turn): string | undefined => {
    const unanswered = ["BeforeReboot", "AfterDrain"].find((phase) => !turn.answered.has(phase));
    if (scenario.hooks !== "none" && unanswered) return `though its ${unanswered} hook had not passed`;
    const left = workloadPods().filter((pod) => toDrain.get(turn)?.includes(pod) ?? true);
    return turn.rules.drain === "Fail" && left.length > 0 ? `with ${left} not drained` : undefined;
  };
  const objection = (turn: Turn | undefined, caller: Process): [string, string] | undefined => {
    const { slot, nodeUid } = seen.by === caller.actor ? seen : ({} as typeof seen);
    if (!turn || (turn.lostAt && slot !== turn)) return ["G2", "without a slot"];
    if (turn.isMaintenance) return ["G2", "in a turn for maintenance"];
    if (turn.boot !== machine.boot) return ["G2", "though it had rebooted in this turn already"];
    if (turn.phase !== "Rebooting") return ["G2", `while its slot said ${turn.phase}`];
    if (![nodeUid, store.get("nodes", name)?.metadata.uid].includes(turn.nodeUid))
      return ["G2", "on the slot of a Node that had been deleted"];
    if (turn.rules.overrun === "Abort" && !isWindowOpen(turn.rules, caller.now())) return ["G3", "outside its window"];
    if (store.get("nodereboots", name)?.status?.phase === "Aborting") return ["G3", "in a turn that had been aborted"];
    const undone = leftUndone(turn);
    return undone ? ["G3", undone] : undefined;
  };
  turns.listeners.entered.push((turn) => {
    const undone = turn.node === name && turn.recorded === "Maintenance" && leftUndone(turn);
    if (undone) report("G3", `${name} was called safe to work on ${undone}`);
  });
  machine.on("called", (caller, outcome) => {
    const turn = turns.latest.get(name);
    const [guarantee, how] = objection(turn, caller) ?? [];
    if (guarantee) report(guarantee, `${name} was told to reboot ${how}`);
    if (turn && outcome !== "Refused") turn.calledOn = machine.boot;
    seen = {};
  });
}
