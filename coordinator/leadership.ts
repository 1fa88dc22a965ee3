import type { Failure } from "../shared/api/failures.ts";
import { DEFAULT_SPARE_IMAGE, SPARE } from "../shared/api/names.ts";
import type { Amount } from "../shared/api/policy-fields.ts";
import { updateState } from "../shared/api/state.ts";
import { Recorder } from "../shared/kube/events.ts";
import { inParallel } from "../shared/parallel.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm } from "../shared/time/alarm.ts";
import { SlotClock } from "./clock-steps.ts";
import { EvictionList } from "./eviction-list.ts";
import { FailureList } from "./failure-list.ts";
import { FailureLog, type Job } from "./failure-log.ts";
import { GateKeeper } from "./gates/keeper.ts";
import { GRANTS_AT_ONCE, Granter } from "./grants/granting.ts";
import { GrantRefusals } from "./grants/refusals.ts";
import { allowRemediation } from "./grants/remediation.ts";
import { deleteSpareSlots, nextOfferExpiry, recall, recallNotes, recallOf } from "./grants/slot-upkeep.ts";
import { Tainter } from "./grants/tainter.ts";
import { RoutineChanges } from "./pacing.ts";
import type { Snapshot } from "./planner/fleet/snapshot.ts";
import { plan, planFirstGrants } from "./planner/grant/plan.ts";
import type { PdbFinding } from "./planner/pdb/audit.ts";
import { withTurnResults } from "./planner/releases/turn-results.ts";
import { PdbFacts } from "./reaper/facts.ts";
import { Reaper } from "./reaper/reaper.ts";
import { repeat } from "./repeat.ts";
import { Reporter } from "./reporter.ts";
import type { Round, Task, Term } from "./round.ts";
import { Silencer } from "./silences/silencer.ts";
import { SpareKeeper } from "./spare/keeper.ts";
import { appOverrunNotices } from "./status/app-notices.ts";
import { NodePublisher } from "./status/node-publisher.ts";
import { overrunNotices } from "./status/notices.ts";
import { publishPolicies } from "./status/policy-status.ts";
import { StrayPods } from "./strays.ts";
import type { ClusterView } from "./view/cluster-view.ts";

export interface LeadershipOptions {
  /** Unique to this process. */
  identity: string;
  version: string;
  maxUnavailable?: Amount;
  spareNamespace?: string;
  spareImage?: string;
  /** More work to run beside the built-in tasks, such as notifications. */
  tasks?: (term: Term) => Task[];
}

const STORING_STATE: Job = { what: "store halts and soaked versions in the ConfigMap rota-state" };
const TELLING_OVERRUNS: Job = { what: "tell app teams that maxDelay has passed" };
const READING: Job = { what: "read the cluster, and so decides nothing" };
const LASTING_OUT_OF_SYNC = 5_000;

/** One term as leader: plans on every change, grants, and keeps the tasks fed with the latest round. */
export class Leadership {
  round?: Round;
  readonly #term: Term;
  readonly #alarm: Alarm;
  /** Cuts the planner's rest short, for a whole fleet may be waiting for that slot. */
  readonly #slotFreed: Alarm;
  readonly #routine: RoutineChanges;
  readonly #granter: Granter;
  readonly #tainter: Tainter;
  readonly #reporter: Reporter;
  readonly #snapshot: () => Snapshot;
  readonly #tasks: Map<Task, Alarm>;
  readonly #failureList: FailureList;
  readonly #failuresAlarm: Alarm;
  #hasFreedSlot = false;
  #wasHurried = false;
  #loggedProblem?: string;
  #outOfSyncSince?: number;

  constructor(runtime: Runtime, view: ClusterView, options: LeadershipOptions, signal: AbortSignal) {
    const {
      identity,
      version: coordinatorVersion,
      maxUnavailable,
      spareNamespace = SPARE,
      spareImage = DEFAULT_SPARE_IMAGE,
      tasks,
    } = options;
    this.#alarm = new Alarm(runtime.clock);
    this.#failuresAlarm = new Alarm(runtime.clock);
    this.#slotFreed = new Alarm(runtime.clock);
    view.onSlotFreed = () => {
      this.#hasFreedSlot = true;
      this.#slotFreed.ring();
    };
    this.#failureList = new FailureList(runtime, identity);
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
    const gates = new GateKeeper(term, silencer.endSilences);
    const [facts, reaper] = [new PdbFacts(term), new Reaper(term)];
    this.#term = term;
    const [steps, refusals] = [new SlotClock(runtime.clock), new GrantRefusals(term)];
    const spare = new SpareKeeper(term, { namespace: spareNamespace, image: spareImage });
    this.#snapshot = () => {
      const snapshot = view.snapshot({
        gates: gates.checks(),
        mayReap: facts.mayReap,
        maxUnavailable,
        coordinatorVersion,
        spares: spare.spares,
        mostGrants: GRANTS_AT_ONCE,
      });
      const refused = { ...refusals.current(), state: failures.failureOf(STORING_STATE) };
      return { ...snapshot, slots: snapshot.slots.map(steps.correctSlot), refused };
    };
    this.#granter = new Granter(term, identity, this.#snapshot, refusals);
    this.#tainter = new Tainter(term);
    this.#reporter = new Reporter(term);
    const all: Task[] = [
      gates,
      silencer,
      facts,
      reaper,
      this.#tainter,
      new EvictionList(term),
      new StrayPods(term),
      spare,
      new NodePublisher(term, (fleetNode) => [
        ...(reaper.notes.get(fleetNode.node.name) ?? []),
        ...(failures.isEmpty ? [] : [...refusals.notesOn(fleetNode), ...recallNotes(term, fleetNode)]),
      ]),
      { name: "remediation", pause: 1_000, run: (round) => allowRemediation(term, round) },
      { name: "policy status", pause: 500, run: (round) => publishPolicies(term, round) },
      { name: "spare slots", pause: 1_000, run: (round) => deleteSpareSlots(term, round) },
      this.#reporter,
      ...(tasks?.(term) ?? []),
    ];
    this.#tasks = new Map(all.map((task) => [task, new Alarm(runtime.clock)]));
  }

  get findings(): PdbFinding[] {
    return this.#reporter.findings;
  }

  get failures(): Failure[] {
    return this.#term.failures.shown();
  }

  /** Resolves when the term ends. It never rejects. */
  async run(): Promise<void> {
    for (const [task, alarm] of this.#tasks) {
      void repeat(this.#term, task.name, alarm, task.pause, async () => this.round && task.run(this.round));
    }
    void repeat(this.#term, "list of failures", this.#failuresAlarm, 500, () =>
      this.#failureList.publish(this.failures),
    );
    await repeat(this.#term, "planner", this.#alarm, 0, () => this.#pass(), this.#slotFreed);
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
    // A freed slot is granted first, and the next pass explains. Two in a row could keep the tasks from ever running.
    const isHurried = this.#hasFreedSlot && !this.#wasHurried;
    [this.#hasFreedSlot, this.#wasHurried] = [false, isHurried];
    const round = { snapshot, plan: (isHurried ? planFirstGrants : plan)(snapshot, now), now };
    this.#routine.planned(snapshot.nodes.size);
    const { state, grants, wakeAt } = round.plan;
    void failures.attempt(TELLING_OVERRUNS, () =>
      [...overrunNotices(round), ...appOverrunNotices(round)].map((notice) => term.recorder.record(notice)),
    );

    // Before any grant, for a grant overwrites the slot that may be a rollback's only record.
    // Once the write is known to be refused, the plan spares such slots instead.
    if (state === snapshot.state) failures.clear(STORING_STATE);
    else if (!(await failures.attempt(STORING_STATE, () => this.#storeResults(round))) && !snapshot.refused?.state)
      return now;
    if (isHurried && grants.length > 0) this.#alarm.ring();
    else {
      this.round = round;
      for (const alarm of this.#tasks.values()) alarm.ring();
    }
    await this.#settleSlots(round);
    return Math.min(wakeAt, nextOfferExpiry(snapshot.slots, now), failures.sweep());
  }

  async #settleSlots(round: Round): Promise<void> {
    const term = this.#term;
    const { fleet, grants } = round.plan;
    const recalls = fleet.heldSlots.flatMap((heldSlot) => recallOf(heldSlot, round.now) ?? []);
    await inParallel(recalls, (each) => recall(term, each));
    if (grants.length === 0) return;
    await this.#tainter.putInPlace(round);
    if (!term.signal.aborted && !(await this.#granter.grant(grants, round.snapshot.slots)))
      throw new Error("The cluster changed while a slot was being granted");
  }

  async #storeResults({ snapshot, now }: Round): Promise<void> {
    const { api, namespace, view } = this.#term;
    view.state.observe(await updateState(api, namespace, (stored) => withTurnResults(stored, snapshot, now)));
  }
}
