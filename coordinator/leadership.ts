import { type Failure, failuresPatch } from "../shared/api/failures.ts";
import { LEADER_LEASE } from "../shared/api/names.ts";
import type { Amount } from "../shared/api/policy-fields.ts";
import { type Pause, updateState } from "../shared/api/state.ts";
import { messageOf } from "../shared/errors.ts";
import { isSameJson } from "../shared/json.ts";
import { Recorder } from "../shared/kube/events.ts";
import { Leases } from "../shared/kube/resources.ts";
import { inParallel } from "../shared/parallel.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm, NEVER } from "../shared/time/alarm.ts";
import { retryDelay } from "../shared/time/retry.ts";
import { ClockSteps } from "./clock-steps.ts";
import { EvictionList } from "./eviction-list.ts";
import { FailureLog, type Job } from "./failure-log.ts";
import { GateKeeper } from "./gates/keeper.ts";
import { Granter } from "./grants/granting.ts";
import { GrantRefusals } from "./grants/refusals.ts";
import { deleteSpareSlots, nextOfferExpiry, recall, recallNotes, recallOf } from "./grants/slot-upkeep.ts";
import { Tainter } from "./grants/tainter.ts";
import { RoutineChanges, restAfter } from "./pacing.ts";
import type { ClusterView } from "./planner/cluster-view.ts";
import type { Finding } from "./planner/pdb/audit.ts";
import { plan } from "./planner/plan.ts";
import type { Snapshot } from "./planner/snapshot.ts";
import { withTurnResults } from "./planner/turn-results.ts";
import { PdbFacts } from "./reaper/facts.ts";
import { nextUnreadyAt } from "./reaper/pending.ts";
import { Reaper } from "./reaper/reaper.ts";
import type { Round, Task, Term } from "./round.ts";
import { Silencer } from "./silences/silencer.ts";
import { appOverrunNotices, shortageNotices } from "./status/app-notices.ts";
import { NodePublisher } from "./status/node-publisher.ts";
import { findingNotice, findingsOf, malformedNotices, nodeNotices, overrunNotices } from "./status/notices.ts";
import { steeringNotices, waitingNotices } from "./status/people-notices.ts";
import { publishPolicies } from "./status/policy-status.ts";
import { StrayPods } from "./strays.ts";

export interface LeadershipOptions {
  /** Unique to this process. */
  identity: string;
  maxUnavailable?: Amount;
  /** More work to run beside the built-in tasks, such as notifications. */
  tasks?: (term: Term) => Task[];
}

const STORING_STATE: Job = { what: "store halts and soaked versions in the ConfigMap rota-state" };
const TELLING_OVERRUNS: Job = { what: "tell app teams that maxDelay has passed" };
const READING: Job = { what: "read the cluster, and so decides nothing" };
const LASTING_OUT_OF_SYNC = 5_000;
/** Fewer failures of a whole loop in a row than this are only logged: they take a few seconds. */
const LASTING_FAILURES = 7;

/** One term as leader: plans on every change, grants, and keeps the tasks fed with the latest round. */
export class Leadership {
  round?: Round;
  findings: Finding[] = [];
  readonly #term: Term;
  readonly #alarm: Alarm;
  readonly #routine: RoutineChanges;
  readonly #granter: Granter;
  readonly #tainter: Tainter;
  readonly #snapshot: () => Snapshot;
  readonly #tasks: Map<Task, Alarm>;
  readonly #identity: string;
  readonly #failuresAlarm: Alarm;
  #publishedFailures: Failure[] = [];
  #inheritedPauses?: readonly Pause[];
  #loggedProblem?: string;
  #outOfSyncSince?: number;

  constructor(runtime: Runtime, view: ClusterView, options: LeadershipOptions, signal: AbortSignal) {
    const { identity, maxUnavailable, tasks } = options;
    this.#alarm = new Alarm(runtime.clock);
    this.#failuresAlarm = new Alarm(runtime.clock);
    this.#identity = identity;
    this.#routine = new RoutineChanges(runtime.clock, this.#alarm.ring, signal);
    view.onChange = (isRoutine) => (isRoutine && !view.problem ? this.#routine.note() : this.#alarm.ring());
    const failures = new FailureLog(runtime, () => {
      this.#alarm.ring();
      this.#failuresAlarm.ring();
    });
    const term: Term = {
      ...runtime,
      view,
      signal,
      failures,
      recorder: new Recorder(runtime, "rota-coordinator"),
      replan: this.#alarm.ring,
    };
    const silencer = new Silencer(term);
    const [gates, facts, reaper] = [
      new GateKeeper(term, silencer.endSilences),
      new PdbFacts(term),
      new Reaper(term),
    ] as const;
    this.#term = term;
    const [steps, refusals] = [new ClockSteps(runtime.clock), new GrantRefusals(term)];
    this.#snapshot = () => {
      const snapshot = view.snapshot({ gates: gates.verdicts(), mayReap: facts.mayReap, maxUnavailable });
      const refused = { ...refusals.current(), state: failures.failureOf(STORING_STATE) };
      return { ...snapshot, slots: snapshot.slots.map(steps.correctSlot), refused };
    };
    this.#granter = new Granter(term, identity, this.#snapshot, refusals);
    this.#tainter = new Tainter(term);
    const all: Task[] = [
      gates,
      silencer,
      facts,
      reaper,
      this.#tainter,
      new EvictionList(term),
      new StrayPods(term),
      new NodePublisher(term, (member) => [
        ...(reaper.notes.get(member.node.name) ?? []),
        ...(failures.isEmpty ? [] : [...refusals.notesOn(member), ...recallNotes(term, member)]),
      ]),
      { name: "policy status", pause: 500, run: (round) => publishPolicies(term, round) },
      { name: "spare slots", pause: 1_000, run: (round) => deleteSpareSlots(term, round) },
      { name: "reports", pause: 1_000, run: async (round) => this.#report(round) },
      ...(tasks?.(term) ?? []),
    ];
    this.#tasks = new Map(all.map((task) => [task, new Alarm(runtime.clock)]));
  }

  /** Resolves when the term ends. It never rejects. */
  async run(): Promise<void> {
    for (const [task, alarm] of this.#tasks) {
      void this.#repeat(task.name, alarm, task.pause, async () => this.round && task.run(this.round));
    }
    void this.#repeat("list of failures", this.#failuresAlarm, 500, () => this.#publishFailures());
    await this.#repeat("planner", this.#alarm, 0, () => this.#pass());
  }

  async #repeat(name: string, alarm: Alarm, pause: number, work: () => Promise<number | undefined>): Promise<void> {
    const { clock, log, signal, view } = this.#term;
    const job: Job = { what: `run its task "${name}"` };
    for (let failures = 0; !signal.aborted; ) {
      try {
        const began = clock.monotonic();
        const working = work();
        // Each loop walks the cluster before its first await, so this is time that the process could do nothing else.
        const rest = Math.max(pause, restAfter(clock.monotonic() - began));
        const wakeAt = await working;
        failures = 0;
        this.#term.failures.clear(job);
        if (rest > 0) await clock.sleep(rest, signal);
        await alarm.wait(wakeAt ?? NEVER, signal);
      } catch (error) {
        log.warn({ task: name, error: messageOf(error), stale: view.problem }, "Failed, and will try again");
        if (++failures >= LASTING_FAILURES) this.#term.failures.note(job, error);
        await clock.sleep(retryDelay(failures), signal);
      }
    }
  }

  async #pass(): Promise<number | undefined> {
    const term = this.#term;
    const { clock, failures, log, view } = term;
    if (view.problem) {
      if (view.problem !== this.#loggedProblem && !view.isStarting) {
        log.warn({ problem: view.problem }, "Deciding nothing until the caches are in sync");
      }
      this.#loggedProblem = view.problem;
      this.round = undefined;
      this.#outOfSyncSince ??= clock.monotonic();
      const isLasting = clock.monotonic() - this.#outOfSyncSince >= LASTING_OUT_OF_SYNC && !view.isStarting;
      if (isLasting && !failures.isBackingOff(READING)) failures.note(READING, view.problem);
      return clock.now() + LASTING_OUT_OF_SYNC;
    }
    failures.clear(READING);
    this.#outOfSyncSince = undefined;
    this.#loggedProblem = undefined;
    const now = clock.now();
    const snapshot = this.#snapshot();
    const round = { snapshot, plan: plan(snapshot, now), now };
    this.#routine.planned(snapshot.nodes.size);
    const { state, fleet, grants, wakeAt } = round.plan;
    void failures.attempt(TELLING_OVERRUNS, () =>
      [...overrunNotices(round), ...appOverrunNotices(round)].map((notice) => term.recorder.record(notice)),
    );

    // Before any grant, for a grant overwrites the slot that may be a rollback's only record.
    // Once the write is known to be refused, the plan spares such slots instead.
    if (state === snapshot.state) failures.clear(STORING_STATE);
    else if (!(await failures.attempt(STORING_STATE, () => this.#storeResults(round))) && !snapshot.refused?.state)
      return now;
    this.round = round;
    for (const alarm of this.#tasks.values()) alarm.ring();

    const recalls = fleet.heldSlots.flatMap((heldSlot) => recallOf(heldSlot, now) ?? []);
    await inParallel(recalls, (each) => recall(term, each));
    if (grants.length > 0) {
      await this.#tainter.putInPlace(round);
      if (!term.signal.aborted && !(await this.#granter.grant(grants, snapshot.slots))) {
        throw new Error("The cluster changed while a slot was being granted");
      }
    }
    return Math.min(wakeAt, nextOfferExpiry(snapshot.slots, now), failures.sweep());
  }

  async #storeResults({ snapshot: { slots, reboots, nodes }, now }: Round): Promise<void> {
    const { api, namespace, view } = this.#term;
    view.state.observe(
      await updateState(api, namespace, (stored) => withTurnResults(stored, slots, reboots.values(), now, nodes)),
    );
  }

  async #publishFailures(): Promise<undefined> {
    const { api, failures, namespace } = this.#term;
    const shown = failures.shown();
    if (isSameJson(shown, this.#publishedFailures)) return;
    await api.patch(Leases, { namespace, name: LEADER_LEASE }, failuresPatch(this.#identity, shown));
    this.#publishedFailures = shown;
  }

  /** Also wakes the planner when a PDB turns `Unready`, which happens by time alone. */
  #report(round: Round): number {
    const { clock, recorder, replan } = this.#term;
    this.findings = findingsOf(round);
    this.#inheritedPauses ??= round.snapshot.state.pauses;
    for (const notice of [
      ...this.findings.map(findingNotice),
      ...nodeNotices(round),
      ...malformedNotices(round),
      ...shortageNotices(round),
      ...waitingNotices(round),
      ...steeringNotices(round, this.#inheritedPauses),
    ])
      recorder.record(notice);
    const ripensAt = nextUnreadyAt(round);
    if (ripensAt <= clock.now()) replan();
    return ripensAt;
  }
}
