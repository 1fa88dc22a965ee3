import type { Pod } from "../../../shared/kube/objects.ts";
import { GPU, type Machine } from "../model/machine.ts";
import { appOf, bootOf, HASH_LABEL, isPlaceholder, isReady, ownerOf, podsOf } from "../model/pods.ts";
import { PHASE_LABEL } from "../model/policies.ts";
import { LACK_OF_ROOM } from "../model/scheduler.ts";
import type { Actor } from "../model/store.ts";
import type { World } from "../model/world.ts";
import { ABORTABLE, type Report, type Turn, type Turns } from "./turns.ts";

/** What is known of one accepted turn's recovery. */
interface Recovery {
  /** The node's Ready pods that nothing has touched since the turn began. */
  intact: Map<string, Pod>;
  hadGpu: boolean;
  /** The UIDs of the pods that were on other nodes when the turn began. */
  bystanders: Set<string>;
  /** The revisions whose pods the node had then. */
  revisions: Set<string | undefined>;
  /** The apps, and the members of sets, that were intact when the turn evicted or rebooted them. */
  owed: Set<string>;
  /** Since when the Node has been soaking and Ready without a break, on the boot that it reports. */
  healthy?: { since: number; boot?: string };
  /** What the agent's consistent reads have proved since it last wrote its record. */
  proved: Set<string>;
  /** What was still unproved when it recorded the outcome, and on which boot. */
  verdict?: { boot?: string; missing: string[] };
}

/**
 * G4, judged when Rota frees an accepted slot.
 *
 * The node may fall ill after the agent's last look, so the soak is judged at consistent reads that lead straight to
 * the recorded outcome. A reboot that Rota did not call counts once the freeing process runs on the new boot; the
 * coordinator cannot know of one. A maintenance needs no new boot.
 *
 * What is broken elsewhere is not the turn's. So an app is excused if it wants no more pods than those that the turn
 * never touched (or no longer that member), if its new pods are refused, lack room or are of a template that fails
 * everywhere, if its team's rollout has brought a pod that finds no node or cannot start, if its pod fails while
 * another, which the turn did not move, is down on another node (and, if the update is to blame, crashes without it),
 * if it waits for a node that a person keeps cordoned, or if the agent found it on another node that was down.
 * The Node must be Ready without a break, and apps only at the end.
 */
export function checkReleases(world: World, turns: Turns, report: Report): void {
  const { store, server, timeline, scenario, workloadControllers } = world;
  const recoveries = new Map<Turn, Recovery>();
  const offersGpu = (node: string) => store.get("nodes", node)?.status?.allocatable?.[GPU] === "1";
  const recoveryOn = (node = "") => recoveries.get(turns.latest.get(node) as Turn);

  turns.listeners.accepted.push((turn) => {
    const isOwed = (pod: Pod) => !isPlaceholder(pod) && ownerOf(pod)?.kind !== "Job";
    const pods = store.all("pods").filter((pod) => pod.spec.nodeName === turn.node && isOwed(pod));
    const intact = pods.filter((pod) => isReady(pod) && bootOf(pod) === turn.boot && !pod.metadata.deletionTimestamp);
    const elsewhere = store.all("pods").filter(({ spec }) => spec.nodeName && spec.nodeName !== turn.node);
    const recovery: Recovery = {
      bystanders: new Set(elsewhere.map(({ metadata }) => metadata.uid)),
      intact: new Map(intact.map((pod) => [pod.metadata.name, pod])),
      revisions: new Set(intact.map(({ metadata }) => metadata.labels?.[HASH_LABEL])),
      hadGpu: offersGpu(turn.node),
      owed: new Set(),
      proved: new Set(),
    };
    recoveries.set(turn, recovery);
  });
  store.onChange("pods", ({ name, before }) => recoveryOn(before?.spec.nodeName)?.intact.delete(name));
  server.on("evicted", (pod, { node }) => {
    if (recoveryOn(node)?.intact.has(pod.metadata.name)) recoveryOn(node)?.owed.add(debtOf(pod));
  });
  const oweAll = (node: string) => {
    const recovery = recoveryOn(node);
    for (const pod of recovery?.intact.values() ?? []) recovery?.owed.add(debtOf(pod));
  };
  for (const machine of world.machines.values()) machine.on("called", () => oweAll(machine.name));
  turns.listeners.entered.push(({ node, recorded }) => recorded === "Maintenance" && oweAll(node));
  store.onChange("nodes", ({ name, after }) => {
    const recovery = recoveryOn(name);
    if (!recovery) return;
    // Nobody knows what the Node had, if the machine went down and came back before the agent's first look.
    if (!offersGpu(name) && !world.statusOf(name).turn?.baseline?.allocatable && !turns.latest.get(name)?.calledOn)
      recovery.hadGpu = false;
    const boot = after?.status?.nodeInfo?.bootID;
    if (!isReady(after) || after?.metadata.labels?.[PHASE_LABEL] !== "Soaking") recovery.healthy = undefined;
    else if (recovery.healthy?.boot !== boot) recovery.healthy = { since: timeline.now, boot };
  });

  const isBack = (app: string, turn: Turn, boot?: string) => {
    const pods = store.all("pods").filter((pod) => debtOf(pod) === app && !pod.metadata.deletionTimestamp);
    const isCurrent = (pod: Pod) => bootOf(pod) !== turn.boot || boot === turn.boot;
    const isUp = (pod: Pod) => isReady(pod) && (pod.spec.nodeName !== turn.node || isCurrent(pod));
    if (app === "daemon") return pods.some((pod) => pod.spec.nodeName === turn.node && isUp(pod));
    const isShutOut = store.get("nodes", turn.node)?.spec?.unschedulable && pods.some(({ spec }) => !spec.nodeName);
    const [name = "", ordinal] = app.split("-");
    const bystanders = pods.filter(({ metadata }) => recoveries.get(turn)?.bystanders.has(metadata.uid));
    const isDownElsewhere = (pod: Pod) => !isReady(pod) && (pod.spec.nodeName ?? turn.node) !== turn.node;
    const isRolledOut = ({ metadata }: Pod) => !recoveries.get(turn)?.revisions.has(metadata.labels?.[HASH_LABEL]);
    const failsEverywhere = (pod: Pod) => {
      const isStuck = world.kubelets.isStuck(pod);
      if (pod.metadata.labels?.[HASH_LABEL] && isRolledOut(pod) && (isStuck || isUnschedulable(pod))) return true;
      const isMoved = ({ metadata }: Pod) => recoveries.get(turn)?.owed.has(metadata.name);
      const witnesses = podsOf(store, name).filter((it) => it !== pod && !isMoved(it) && isDownElsewhere(it));
      // Nobody can tell the update's crash from one that a node without the update has at the same time.
      const failsWithout = (it: Pod) =>
        world.kubelets.isStuck(it) && !world.machines.get(it.spec.nodeName ?? "")?.runsTheUpdate;
      return isStuck && witnesses.some((it) => !world.kubelets.crashesForUpdate(pod) || failsWithout(it));
    };
    return (
      pods.some(isUp) ||
      pods.some((pod) => world.kubelets.isOfBadTemplate(pod) || failsEverywhere(pod) || lacksRoom(pod)) ||
      isShutOut ||
      workloadControllers.isRefused(name) ||
      Number(ordinal) >= world.workloads.replicasOf(name) ||
      bystanders.length >= world.workloads.replicasOf(name)
    );
  };
  server.on("read", ({ plural, name }, { node = "", boot }) => {
    const [turn, recovery] = [turns.latest.get(node), recoveryOn(node)];
    if (plural === "nodes" && name && name !== node && !isReady(store.get("nodes", name))) {
      const stranded = store.all("pods").filter((pod) => pod.spec.nodeName === name && appOf(pod) !== "daemon");
      for (const pod of stranded) recovery?.owed.delete(debtOf(pod));
    }
    if (!turn || !recovery?.healthy) return;
    const { since, boot: reported } = recovery.healthy;
    const hasGpu = !recovery.hadGpu || offersGpu(node);
    if (plural === "nodes" && reported === boot && hasGpu && timeline.now - since >= turn.rules.soak * 1000)
      recovery.proved.add("the Node");
    if (plural === "pods") for (const app of recovery.owed) if (isBack(app, turn, boot)) recovery.proved.add(app);
  });
  store.onChange("nodereboots", ({ name, before, after, by }) => {
    const recovery = recoveryOn(name);
    const [was, is] = [before?.status?.turn, after?.status?.turn];
    if (!recovery || by.role !== "agent" || !is || is === was) return;
    if (is.outcome && !was?.outcome) recovery.verdict = verdictOf(recovery, by.boot);
    // A write that was refused, or whose NodeReboot was deleted, is made up for at any moment.
    else if (!is.outcome && was && server.hasBeenOpen) recovery.proved.clear();
  });

  const byAgent = (turn: Turn, { boot }: Actor): string | undefined => {
    if (boot === turn.calledOn) return "while its machine may have been going down";
    if (boot === turn.boot && !turn.wasOpened) return undefined;
    if (scenario.hooks !== "none" && turn.answered.get("AfterReboot") !== boot)
      return "before its hook passed on this boot";
    const recovery = recoveries.get(turn) as Recovery;
    // An agent whose status writes are refused has only the slot to record its outcome on.
    const isRecorded = recovery.verdict?.boot === boot || server.hasBeenOpen;
    const verdict = isRecorded ? recovery.verdict : verdictOf(recovery, boot);
    if (verdict?.boot !== boot) return "without a soak on this boot";
    return verdict?.missing.length ? `before ${verdict.missing.join(" and ")} had recovered` : undefined;
  };
  const byCoordinator = (turn: Turn): string | undefined => {
    if (store.get("nodes", turn.node)?.metadata.uid === turn.nodeUid) return "though its Node exists";
    const isHarmless = !turn.calledOn && [...ABORTABLE, "Aborting"].includes(turn.phase);
    return isHarmless || turn.rules.lostNode === "Release" ? undefined : "though its Node was lost after the reboot";
  };
  turns.listeners.lost.push((turn, by) => {
    if (by.role !== "other" && !store.get("leases", turn.slot))
      report("G4", `${by.name} deleted the held ${turn.slot}`);
    const isOwn = by.node === (world.machines.get(turn.node) as Machine).name;
    const how = !turn.boot || by.role === "other" ? undefined : isOwn ? byAgent(turn, by) : byCoordinator(turn);
    if (how) report("G4", `${by.name} freed the slot of ${turn.node} ${how}`);
    recoveries.delete(turn);
  });
}

function isUnschedulable({ status }: Pod): boolean {
  return status?.conditions?.[0]?.reason === "Unschedulable";
}

function lacksRoom({ status }: Pod): boolean {
  return status?.conditions?.[0]?.message?.includes(LACK_OF_ROOM) ?? false;
}

function debtOf(pod: Pod): string {
  return ownerOf(pod)?.kind === "StatefulSet" ? pod.metadata.name : appOf(pod);
}

function verdictOf({ owed, proved }: Recovery, boot: string | undefined): Recovery["verdict"] {
  return { boot, missing: ["the Node", ...owed].filter((it) => !proved.has(it)) };
}
