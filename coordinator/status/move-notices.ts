import { CAUSES } from "../../shared/api/causes.ts";
import { AFTER_UNCORDON_HOOKS, BEFORE_REBOOT_HOOKS, HOLD, MIN_SOAK } from "../../shared/api/names.ts";
import { type Blocker, isQueueing } from "../../shared/api/reasons.ts";
import type { Notice } from "../../shared/kube/events.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { isDrained, isResident, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { groupSubjectOf } from "../../shared/model/disruption/blockers.ts";
import { overdueAt } from "../../shared/rules/deadline.ts";
import { stamp } from "../../shared/rules/schedule.ts";
import { isObeyed } from "../../shared/rules/workload-rules.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { DAY, HOUR, MINUTE } from "../../shared/time/duration.ts";
import type { FleetNode } from "../planner/fleet/fleet.ts";
import type { Round, Task, Term } from "../round.ts";
import { teamObjectOf } from "./people-notices.ts";

/** Events that tell a team, on its own workload, what is about to happen to its pods. */

/** The nodes that hear of their move. It keeps a large rollout's Events few, and close to what they announce. */
const FRONT_OF_QUEUE = 20;
/** Of the nodes that have just got a slot, likewise. */
const MOST_STARTING = 50;
/** Per run, so that these never crowd the Events about failures out of the recorder's queue. */
const MOST_NEW = 100;
const REMEMBERED = 100_000;
/** The API server keeps an Event this long, so a move that was announced earlier is announced again. */
const SOON = HOUR;
const LIFTED_RULES = [HOLD, BEFORE_REBOOT_HOOKS, AFTER_UNCORDON_HOOKS, MIN_SOAK];

export function teamNoticeTask({ clock, recorder }: Pick<Term, "clock" | "recorder">): Task {
  const told = new Set<string>();
  return {
    name: "notices to teams",
    pause: 1_000,
    run: async (round) => {
      // No new plan is made while time only passes.
      const present = { ...round, now: clock.now() };
      if (told.size > REMEMBERED) told.clear();
      let room = MOST_NEW;
      for (const notice of [...deadlineNotices(present), ...moveNotices(present)]) {
        const id = `${notice.object.uid} ${notice.reason} ${notice.occasion}`;
        if (told.has(id)) continue;
        if (room-- === 0) return present.now;
        told.add(id);
        recorder.record(notice);
      }
      return round.plan.waiting.size > 0 ? present.now + MINUTE : undefined;
    },
  };
}

/** At most two for a workload and a day on which nodes began to wait: one early, and one when its turn is near. */
export function moveNotices({ snapshot: { cluster }, plan, now }: Round): Notice[] {
  const starting = [
    ...plan.grants.map(({ node }) => node),
    ...plan.fleet.heldSlots.flatMap(({ slot }) =>
      (slot.turn?.phase ?? "BeforeReboot") === "BeforeReboot" ? slot.holder : [],
    ),
  ];
  const waiting = [...plan.waiting].map(([name, blockers]) => ({ name, at: earliestTurnOf(blockers, now) }));
  const nodes = [
    ...starting.slice(0, MOST_STARTING).map((name) => ({ name, at: now })),
    ...waiting.sort((a, b) => Number(a.at > b.at) - Number(a.at < b.at)).slice(0, FRONT_OF_QUEUE),
  ];
  const notices = new Map<string, Notice>();
  for (const { name, at } of nodes) {
    const { node, pool, status } = plan.fleet.fleetNodes.get(name) ?? {};
    if (!pool || !status?.need || node?.ignored) continue;
    const purpose = status.need.maintenance ? "maintenance" : "a reboot";
    const when =
      at <= now
        ? "Its turn is near"
        : at === NEVER
          ? "Its turn has no time yet"
          : `Its turn comes at ${stamp(at)} or later`;
    const occasion = `${status.need.since.slice(0, 10)} ${at - now <= SOON ? "soon" : "later"}`;
    for (const pod of cluster.on(name).pods) {
      if (!isConcerned(pod)) continue;
      const on = teamObjectOf(pod, cluster);
      if (notices.has(on.object.uid)) continue;
      const fate = isDrained(pod, pool.policy.spec.drain) ? "have to leave it" : "go down with it";
      const message = `Node ${name} needs ${purpose}, so pod ${pod.name} will ${fate}. ${when}. Pods on other nodes may follow. To see what that costs, run: rota impact`;
      notices.set(on.object.uid, { ...on, type: "Normal", reason: "MoveAhead", message, occasion });
    }
  }
  return [...notices.values()];
}

/** From a day before a node is overdue, for the workloads that have a say there. One for a workload and a day. */
export function deadlineNotices({ snapshot: { cluster }, plan, now }: Round): Notice[] {
  const notices = new Map<string, Notice>();
  for (const fleetNode of plan.fleet.fleetNodes.values()) {
    const { node, status, pool } = fleetNode;
    const at = overdueAt(status, pool?.policy.spec);
    if (!pool || node.ignored || at - now > DAY) continue;
    const occasion = stamp(at).slice(0, 10);
    for (const pod of podsWithSay(fleetNode, plan.waiting.get(node.name) ?? [], cluster)) {
      const on = teamObjectOf(pod, cluster);
      const key = `${on.object.uid} ${occasion}`;
      if (notices.has(key)) continue;
      const message = `Node ${node.name} reaches the deadline of policy ${pool.policy.name} (${pool.policy.spec.deadline}) at ${stamp(at)}. From then on it reboots whatever the holds, hooks and soak of pod ${pod.name}, and even if this workload is short of pods or room. A PDB still holds.`;
      notices.set(key, { ...on, type: "Warning", reason: "DeadlineAhead", message, occasion });
    }
  }
  return [...notices.values()];
}

function isConcerned(pod: PodInfo): boolean {
  return pod.phase !== "Finished" && !isResident(pod) && pod.graceEndsAt === undefined;
}

/** As far as the reasons tell: the queue is no delay, and what only a person can end has no time. */
function earliestTurnOf(blockers: readonly Blocker[], now: number): number {
  let at = now;
  for (const { cause, until } of blockers) {
    if (until) at = Math.max(at, Date.parse(until));
    else if (CAUSES[cause].passes !== "Queue" && CAUSES[cause].code !== "Canary") return NEVER;
  }
  return at;
}

function podsWithSay({ node, pool }: FleetNode, blockers: readonly Blocker[], cluster: Cluster): PodInfo[] {
  const subjects = new Set(blockers.filter((each) => !isQueueing(each)).map(({ subject }) => subject));
  return cluster.on(node.name).pods.filter((pod) => {
    if (!pool || !isObeyed(pod, cluster.namespaces.get(pod.namespace), pool.policy.spec)) return false;
    if (pod.job || LIFTED_RULES.some((key) => pod.rules?.[key] !== undefined)) return true;
    const workload = subjects.size > 0 ? cluster.workloadOf(pod) : undefined;
    return subjects.has(`pod/${keyOf(pod)}`) || (workload !== undefined && subjects.has(groupSubjectOf(workload)));
  });
}
