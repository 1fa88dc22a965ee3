import { sentenceOf } from "../../shared/api/reasons.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { haltBlocker } from "../../shared/rules/stops.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration } from "../../shared/time/duration.ts";
import { type EndedTurn, EndedTurns } from "../ended-turns.ts";
import type { Fleet } from "../planner/fleet.ts";
import { describeStall } from "../planner/stalls.ts";
import type { Round } from "../round.ts";

export interface News {
  /** The same for the same occurrence, so that a receiver can drop a repeat. */
  id: string;
  event: "RolloutStarted" | "RolloutFinished" | "TurnAborted" | "TurnStalled" | "Halted";
  time: string;
  /** Rota's own words, and objects' names. */
  title: string;
  /** May quote annotations and hooks' output. */
  message: string;
  policy?: string;
  node?: string;
  version?: string;
}

type Item = Omit<News, "time">;

const MAX_MESSAGE_LENGTH = 1000;

/** Turns one leader's rounds into news. What had happened before its term is old. */
export class NewsDesk {
  readonly #termStart: number;
  readonly #ended = new EndedTurns();
  #rolling = new Map<string, string>();
  #halts = new Set<string>();
  #stalls?: Set<string>;

  constructor(termStart: number) {
    this.#termStart = termStart;
  }

  take(round: Round): News[] {
    const { started, finished } = this.#rollouts(round);
    const aborts = this.#ended.take(round).flatMap(abortNews);
    return [...started, ...aborts, ...this.#newHalts(round), ...this.#newStalls(round), ...finished].map((item) => ({
      ...item,
      time: iso(round.now),
      message: plainText(item.message, MAX_MESSAGE_LENGTH),
    }));
  }

  /** By the stored status, so that a rollout that one leader began and another ends is told once at each end. */
  #rollouts({ plan, now }: Round): Record<"started" | "finished", Item[]> {
    const news: Record<"started" | "finished", Item[]> = { started: [], finished: [] };
    const rolling = new Map<string, string>();
    for (const [policy, pool] of plan.fleet.pools) {
      const { rollingSince: since, selected, upToDate, waiting = 0, inTurn = 0 } = pool.policy.status ?? {};
      const earlier = this.#rolling.get(policy);
      if (since) rolling.set(policy, since);
      if (since && since !== earlier && Date.parse(since) >= this.#termStart) {
        const [title, message] = [`Rollout started under ${policy}`, `Nodes due: ${waiting + inTurn} of ${selected}.`];
        news.started.push({ id: `started/${policy}/${since}`, event: "RolloutStarted", title, message, policy });
      }
      if (earlier && !since) {
        const title = `Rollout finished under ${policy}`;
        const message = `It took ${formatDuration(now - Date.parse(earlier))}. Nodes up to date: ${upToDate} of ${selected}.`;
        news.finished.push({ id: `finished/${policy}/${earlier}`, event: "RolloutFinished", title, message, policy });
      }
    }
    this.#rolling = rolling;
    return news;
  }

  /** By what is stored, where `since` is the time at which some leader learnt of it. */
  #newHalts({ snapshot }: Round): Item[] {
    const halts = snapshot.state.halts
      .filter(({ since }) => Date.parse(since) >= this.#termStart)
      .map((halt): Item => {
        const { node, policy, version, since } = halt;
        const [title, message] = [`Reboots halted after ${node} rolled back`, sentenceOf(haltBlocker(halt))];
        return { id: `halted/${node}/${since}`, event: "Halted", title, message, policy, node, version };
      });
    const news = halts.filter(({ id }) => !this.#halts.has(id));
    this.#halts = new Set(halts.map(({ id }) => id));
    return news;
  }

  #newStalls({ plan }: Round): Item[] {
    const stalls = stallsIn(plan.fleet);
    const news = stalls.filter(({ id }) => this.#stalls?.has(id) === false);
    this.#stalls = new Set(stalls.map(({ id }) => id));
    return news;
  }
}

function abortNews({ member, turn: { id, outcome, policy, targetVersion: version, message = "" } }: EndedTurn): Item[] {
  if (outcome !== "Aborted") return [];
  const node = member.node.name;
  return [
    { id: `aborted/${id}`, event: "TurnAborted", title: `Turn aborted on ${node}`, message, policy, node, version },
  ];
}

function stallsIn({ heldSlots, members }: Fleet): Item[] {
  const stalls: Item[] = [];
  const event = "TurnStalled";
  for (const { slot, stall } of heldSlots) {
    if (!stall) continue;
    const { holder: node, policy, grant, turn } = slot;
    const [title, message] = [`Turn stalled on ${node}`, describeStall(stall, node)];
    const id = `stalled/${grant?.id}/${turn?.phase}`;
    stalls.push({ id, event, title, message, policy, node, version: grant?.targetVersion });
  }
  for (const [node, { status, pool }] of members) {
    const { reason, message = "", lastTransitionTime } = conditionOf(status, "Stalled") ?? {};
    if (reason !== "NeedNotCleared") continue;
    const title = `Reboots stopped on ${node}`;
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
