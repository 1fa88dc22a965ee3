import { createHash } from "node:crypto";
import type { PastTurn } from "../../shared/api/node-reboot.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { haltBlocker } from "../../shared/rules/stops.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration } from "../../shared/time/duration.ts";
import { describeSteering, recentSteering, type Steering } from "../planner/explain/steering.ts";
import type { Fleet } from "../planner/fleet/fleet.ts";
import { describeStall } from "../planner/fleet/stalls.ts";
import type { Round } from "../round.ts";

export interface News {
  /** The same for the same occurrence, so that a receiver can drop a repeat. */
  id: string;
  event: "RolloutStarted" | "RolloutFinished" | "TurnAborted" | "TurnStalled" | Steering["kind"];
  time: string;
  /** Rota's own words, and objects' names. */
  title: string;
  /** May quote annotations and hooks' output. */
  message: string;
  policy?: string;
  node?: string;
  version?: string;
  /** Who did it with `rota`, and why. */
  by?: string;
  reason?: string;
}

type Item = Omit<News, "time">;

const MAX_MESSAGE_LENGTH = 1000;

/** What has been told, which one leader hands to the next. Occurrences are named by digests of their ids. */
export interface Told {
  /** By policy, when its rollout began. */
  rolling: Record<string, string>;
  /** The halts and stalls that still stand. */
  standing: string[];
  /** When each of the latest aborts was. Every abort up to `abortsUntil` counts as told too. */
  aborts: Record<string, string>;
  abortsUntil: string;
}

const MOST_ABORTS_REMEMBERED = 200;

/** Finds the news in a round: all that the cluster shows and that has not been told. */
export class NewsDesk {
  /** Unset until the first round, if no earlier leader has left a record. What is older than this desk is then old. */
  told?: Told;
  readonly #openedAt: number;

  constructor(openedAt: number, told?: Told) {
    this.#openedAt = openedAt;
    this.told = told;
  }

  take(round: Round): News[] {
    const before = this.told ?? this.#oldNews(round);
    const { started, finished, rolling } = this.#rollouts(round, before);
    const { news: aborted, ...aborts } = newAborts(round.plan.fleet, before);
    const standing = [...haltsIn(round), ...steeringIn(round), ...stallsIn(round.plan.fleet)];
    const known = new Set(before.standing);
    this.told = { rolling, standing: standing.map(digestOf), ...aborts };
    return [...started, ...aborted, ...standing.filter((item) => !known.has(digestOf(item))), ...finished].map(
      (item) => ({ ...item, time: iso(round.now), message: plainText(item.message, MAX_MESSAGE_LENGTH) }),
    );
  }

  #oldNews(round: Round): Told {
    const isOld = (time: string): boolean => Date.parse(time) < this.#openedAt;
    const rolling = [...round.plan.fleet.pools].flatMap(([name, { policy }]) => {
      const since = policy.status?.rollingSince;
      return since && isOld(since) ? [[name, since]] : [];
    });
    const standing = [...haltsIn(round, isOld), ...steeringIn(round, isOld), ...stallsIn(round.plan.fleet)].map(
      digestOf,
    );
    return { rolling: Object.fromEntries(rolling), standing, aborts: {}, abortsUntil: iso(this.#openedAt) };
  }

  /** By the stored status, so that a rollout that one leader began and another ends is told once at each end. */
  #rollouts({ plan, now }: Round, before: Told): Record<"started" | "finished", Item[]> & Pick<Told, "rolling"> {
    const news: Record<"started" | "finished", Item[]> = { started: [], finished: [] };
    const [rolling, wereRolling] = [new Map<string, string>(), new Map(Object.entries(before.rolling))];
    for (const [policy, pool] of plan.fleet.pools) {
      const { rollingSince: since, selected, upToDate, waiting = 0, inTurn = 0 } = pool.policy.status ?? {};
      const earlier = wereRolling.get(policy);
      if (since) rolling.set(policy, since);
      if (since && since !== earlier) {
        const [title, message] = [`Rollout started under ${policy}`, `Nodes due: ${waiting + inTurn} of ${selected}.`];
        news.started.push({ id: `started/${policy}/${since}`, event: "RolloutStarted", title, message, policy });
      }
      if (earlier && since !== earlier) {
        const title = `Rollout finished under ${policy}`;
        const message = `It took ${formatDuration(now - Date.parse(earlier))}. Nodes up to date: ${upToDate} of ${selected}.`;
        news.finished.push({ id: `finished/${policy}/${earlier}`, event: "RolloutFinished", title, message, policy });
      }
    }
    return { ...news, rolling: Object.fromEntries(rolling) };
  }
}

function digestOf({ id }: Pick<Item, "id">): string {
  return createHash("sha256").update(id).digest("base64url").slice(0, 10);
}

/** By what is stored, where `since` is the time at which some leader learnt of it. */
function haltsIn({ snapshot }: Round, isIncluded: (since: string) => boolean = () => true): Item[] {
  return snapshot.state.halts
    .filter(({ since }) => isIncluded(since))
    .map((halt): Item => {
      const { node, policy, version, since } = halt;
      const failure = halt.reason ? "was unhealthy" : "rolled back";
      const title = node ? `Reboots halted after ${node} ${failure}` : `Reboots into ${version} halted`;
      const message = sentenceOf(haltBlocker(halt));
      return {
        id: `halted/${node}/${since}`,
        event: "Halted",
        title,
        message,
        policy,
        node: node || undefined,
        version,
        by: halt.by,
        reason: halt.reason,
      };
    });
}

const STEERING_TITLES: Record<Exclude<Steering["kind"], "Halted">, string> = {
  Paused: "Reboots paused",
  Held: "Nodes held",
  RebootRequested: "Reboots requested",
  MaintenanceRequested: "Maintenance requested",
  Override: "Rules overridden",
  Released: "Turn released",
};

/** A halt is told above, whoever made it. */
function steeringIn({ snapshot, now }: Round, isIncluded: (at: string) => boolean = () => true): Item[] {
  return recentSteering(snapshot, now).flatMap((steering): Item[] => {
    const { kind: event, nodes, policy, by, reason, at } = steering;
    if (event === "Halted" || !isIncluded(at)) return [];
    const node = nodes.length === 1 ? nodes[0] : undefined;
    const id = `${event.toLowerCase()}/${policy ?? ""}/${at}`;
    return [
      { id, event, title: STEERING_TITLES[event], message: describeSteering(steering), policy, node, by, reason },
    ];
  });
}

function newAborts({ fleetNodes }: Fleet, before: Told): Pick<Told, "aborts" | "abortsUntil"> & { news: Item[] } {
  const news: Item[] = [];
  const aborts = new Map(Object.entries(before.aborts));
  for (const [node, { status }] of fleetNodes) {
    for (const turn of status.history?.toReversed() ?? []) {
      if (turn.outcome !== "Aborted" || turn.endedAt <= before.abortsUntil || aborts.has(digestOf(turn))) continue;
      aborts.set(digestOf(turn), turn.endedAt);
      news.push(abortNews(node, turn));
    }
  }
  const latest = [...aborts].sort(([, a], [, b]) => (a < b ? 1 : -1));
  const abortsUntil = latest[MOST_ABORTS_REMEMBERED]?.[1] ?? before.abortsUntil;
  return { news, aborts: Object.fromEntries(latest.slice(0, MOST_ABORTS_REMEMBERED)), abortsUntil };
}

function abortNews(node: string, { id, policy, targetVersion: version, message = "" }: PastTurn): Item {
  return {
    id: `aborted/${id}`,
    event: "TurnAborted",
    title: `Turn aborted on ${node}`,
    message,
    policy,
    node,
    version,
  };
}

function stallsIn({ heldSlots, fleetNodes }: Fleet): Item[] {
  const stalls: Item[] = [];
  const event = "TurnStalled";
  for (const { slot, stall } of heldSlots) {
    if (!stall) continue;
    const { holder: node, policy, grant, turn } = slot;
    const [title, message] = [`Turn stalled on ${node}`, describeStall(stall, node)];
    const id = `stalled/${grant?.id}/${turn?.phase}`;
    stalls.push({ id, event, title, message, policy, node, version: grant?.targetVersion });
  }
  for (const [node, { status, pool }] of fleetNodes) {
    const { reason, message = "", lastTransitionTime } = conditionOf(status, "Stalled") ?? {};
    if (reason !== "NeedNotCleared") continue;
    const title = `Reboots halted on ${node}`;
    stalls.push({
      id: `stalled/${node}/${lastTransitionTime}`,
      event,
      title,
      message,
      policy: pool?.policy.name,
      node,
    });
  }
  return stalls;
}
