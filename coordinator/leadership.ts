import type { Amount } from "../shared/api/policy.ts";
import { updateState } from "../shared/api/state.ts";
import { messageOf } from "../shared/errors.ts";
import { NOT_LISTED } from "../shared/kube/cache.ts";
import { Recorder } from "../shared/kube/events.ts";
import { inParallel } from "../shared/parallel.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm, NEVER } from "../shared/time/alarm.ts";
import { retryDelay } from "../shared/time/retry.ts";
import { GateKeeper } from "./gates/keeper.ts";
import { Granter } from "./grants/granting.ts";
import { deleteSpareSlots, nextOfferExpiry, recall, recallOf } from "./grants/slot-upkeep.ts";
import { Tainter } from "./grants/tainter.ts";
import { ClusterView } from "./planner/cluster-view.ts";
import type { Finding } from "./planner/pdb/audit.ts";
import { plan } from "./planner/plan.ts";
import type { Snapshot } from "./planner/snapshot.ts";
import { withTurnResults } from "./planner/turn-results.ts";
import { PdbFacts } from "./reaper/facts.ts";
import { nextUnreadyAt } from "./reaper/pending.ts";
import { Reaper } from "./reaper/reaper.ts";
import type { Round, Task, Term } from "./round.ts";
import { NodePublisher } from "./status/node-publisher.ts";
import { findingNotice, findingsOf, malformedNotices, nodeNotices, overrunNotices } from "./status/notices.ts";
import { publishPolicies } from "./status/policy-status.ts";

export interface LeadershipOptions {
  /** Unique to this process. */
  identity: string;
  maxUnavailable?: Amount;
  /** More work to run beside the built-in tasks, such as notifications. */
  tasks?: (term: Term) => Task[];
}

/** A large cluster never stops changing. Resting keeps a loop to a fifth of a core there, and costs a small one nothing. */
function restAfter(busy: number): number {
  return busy < 10 ? 0 : Math.min(busy * 4, 1_000);
}

/** One term as leader: plans on every change, grants, and keeps the tasks fed with the latest round. */
export class Leadership {
  /** The latest round whose halts and soaks are stored. */
  round?: Round;
  findings: Finding[] = [];
  readonly #term: Term;
  readonly #alarm: Alarm;
  readonly #granter: Granter;
  readonly #tainter: Tainter;
  readonly #snapshot: () => Snapshot;
  readonly #tasks: Map<Task, Alarm>;
  #loggedProblem?: string;

  constructor(runtime: Runtime, { identity, maxUnavailable, tasks }: LeadershipOptions, signal: AbortSignal) {
    this.#alarm = new Alarm(runtime.clock);
    const view = new ClusterView(runtime, this.#alarm.ring);
    const term: Term = {
      ...runtime,
      view,
      signal,
      recorder: new Recorder(runtime, "rota-coordinator"),
      replan: this.#alarm.ring,
    };
    const [gates, facts, reaper] = [new GateKeeper(term), new PdbFacts(term), new Reaper(term)] as const;
    this.#term = term;
    this.#snapshot = () => view.snapshot({ gates: gates.verdicts, mayReap: facts.mayReap, maxUnavailable });
    this.#granter = new Granter(term, identity, this.#snapshot);
    this.#tainter = new Tainter(term);
    const all: Task[] = [
      gates,
      facts,
      reaper,
      this.#tainter,
      new NodePublisher(term, (node) => reaper.notes.get(node) ?? this.#granter.refusals.get(node)),
      { name: "policy status", pause: 500, run: (round) => publishPolicies(term, round) },
      { name: "spare slots", pause: 1_000, run: (round) => deleteSpareSlots(term, round) },
      { name: "reports", pause: 1_000, run: async (round) => this.#report(round) },
      ...(tasks?.(term) ?? []),
    ];
    this.#tasks = new Map(all.map((task) => [task, new Alarm(runtime.clock)]));
  }

  get problem(): string | undefined {
    return this.#term.view.problem;
  }

  /** Resolves when the term ends. It never rejects. */
  async run(): Promise<void> {
    const { view, signal } = this.#term;
    view.follow(signal);
    for (const [task, alarm] of this.#tasks) {
      void this.#repeat(task.name, alarm, task.pause, async () => this.round && task.run(this.round));
    }
    await this.#repeat("planner", this.#alarm, 0, () => this.#pass());
  }

  async #repeat(name: string, alarm: Alarm, pause: number, work: () => Promise<number | undefined>): Promise<void> {
    const { clock, log, signal, view } = this.#term;
    for (let failures = 0; !signal.aborted; ) {
      try {
        const began = clock.monotonic();
        const working = work();
        // Each loop walks the cluster before its first await, so this is time that the process could do nothing else.
        const rest = Math.max(pause, restAfter(clock.monotonic() - began));
        const wakeAt = await working;
        failures = 0;
        if (rest > 0) await clock.sleep(rest, signal);
        await alarm.wait(wakeAt ?? NEVER, signal);
      } catch (error) {
        log.warn({ task: name, error: messageOf(error), stale: view.problem }, "Failed, and will try again");
        await clock.sleep(retryDelay(++failures), signal);
      }
    }
  }

  async #pass(): Promise<number | undefined> {
    const term = this.#term;
    const { api, clock, log, namespace, view } = term;
    if (view.problem) {
      if (view.problem !== this.#loggedProblem && !view.problem.endsWith(NOT_LISTED)) {
        log.warn({ problem: view.problem }, "Deciding nothing until the caches are in sync");
      }
      this.#loggedProblem = view.problem;
      this.round = undefined;
      return undefined;
    }
    this.#loggedProblem = undefined;
    const now = clock.now();
    const snapshot = this.#snapshot();
    const round = { snapshot, plan: plan(snapshot, now), now };
    const { state, fleet, grants, wakeAt } = round.plan;
    for (const notice of overrunNotices(round)) term.recorder.record(notice);

    // Before any grant, for a grant overwrites the slot that may be a rollback's only record.
    if (state !== snapshot.state) {
      view.state.observe(
        await updateState(api, namespace, (stored) =>
          withTurnResults(stored, snapshot.slots, snapshot.reboots.values(), now),
        ),
      );
    }
    this.round = round;
    for (const alarm of this.#tasks.values()) alarm.ring();

    const recalls = fleet.heldSlots.flatMap((heldSlot) => recallOf(heldSlot, now) ?? []);
    await inParallel(recalls, (each) => recall(term, each));
    if (grants.length === 0) this.#granter.refusals.clear();
    else {
      await this.#tainter.putInPlace(round);
      if (!term.signal.aborted && !(await this.#granter.grant(grants, snapshot.slots))) {
        throw new Error("The cluster changed while a slot was being granted");
      }
    }
    return Math.min(wakeAt, nextOfferExpiry(snapshot.slots));
  }

  /** Also wakes the planner when a PDB turns `Unready`, which happens by time alone. */
  #report(round: Round): number {
    const { clock, recorder, replan } = this.#term;
    this.findings = findingsOf(round);
    for (const notice of [...this.findings.map(findingNotice), ...nodeNotices(round), ...malformedNotices(round)])
      recorder.record(notice);
    const ripensAt = nextUnreadyAt(round);
    if (ripensAt <= clock.now()) replan();
    return ripensAt;
  }
}
