import { because } from "../../shared/api/causes.ts";
import type { EventReason } from "../../shared/api/event-reasons.ts";
import { RELAXED } from "../../shared/api/names.ts";
import { type Blocker, sentenceOf } from "../../shared/api/reasons.ts";
import { isSameJson } from "../../shared/json.ts";
import { keyOf, type Pdb } from "../../shared/kube/objects.ts";
import { Pdbs, Pods } from "../../shared/kube/resources.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { ensure } from "../../shared/maps.ts";
import { FIELD_MANAGER, relaxPatch, restorePdb } from "../../shared/marks/relaxed-pdb.ts";
import type { PdbInfo } from "../../shared/model/cluster/pdb.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainText } from "../../shared/text.ts";
import { REAPING_ADVICE } from "../planner/explain/drain-checks.ts";
import { needsWantedPods } from "../planner/pdb/diagnosis.ts";
import { standingOf } from "../planner/pdb/exemption.ts";
import type { Round, Task, Term } from "../round.ts";
import { readTemplates } from "../view/templates.ts";
import { readWantedPods } from "../view/wanted-pods.ts";
import {
  type Drain,
  drainsOf,
  type ForceDeletion,
  forceDeletionsOf,
  pdbsToRestore,
  type Reaping,
  reapingsOf,
} from "./pending.ts";

/** How often one turn makes the same change before it leaves the PDB to whatever keeps undoing it. */
const MOST_ATTEMPTS = 3;
const RETRY_INTERVAL = 5_000;
/** Answers that trying again at once will not change. A webhook that is down gives a 500. */
const REFUSALS = [400, 403, 413, 422, 500];

/** Relaxes, deletes and restores PDBs, and force-deletes stuck pods: all that needs the added right. */
export class Reaper implements Task {
  readonly name = "reaper";
  readonly pause = 20;
  /** By draining node, what the reaper cannot do for it. */
  readonly notes = new Map<string, Blocker[]>();
  readonly #term: Term;
  /** By turn, each change that it has made. */
  readonly #attempts = new Map<string, string[]>();
  /** By PDB whose restoration was refused, when to try again. One such PDB must not hold up all the others. */
  readonly #restoreAt = new Map<string, number>();

  constructor(term: Term) {
    this.#term = term;
  }

  async run(round: Round): Promise<number | undefined> {
    const now = this.#term.clock.now();
    const drains = drainsOf(round);
    for (const turnId of this.#attempts.keys())
      if (!drains.some((drain) => drain.turnId === turnId)) this.#attempts.delete(turnId);
    for (const [key, time] of this.#restoreAt) if (time <= this.#term.clock.monotonic()) this.#restoreAt.delete(key);
    const restorations = pdbsToRestore(round, drains).filter(({ key }) => !this.#restoreAt.has(key));
    const reapings = reapingsOf(round, drains);
    const deletions = forceDeletionsOf(drains);

    const restoring = inParallel(restorations, (pdb) => this.#restore(pdb));
    const reap = (reaping: Reaping) => () => this.#noting(reaping.drain, `pdb/${reaping.pdb.key}`, this.#reap(reaping));
    const forceDelete = (due: ForceDeletion) => () =>
      this.#noting(due.drain, `pod/${keyOf(due.pod)}`, this.#forceDelete(due));
    const pending = [...reapings.map(reap), ...deletions.filter(({ dueAt }) => dueAt <= now).map(forceDelete)];
    const notes = inParallel(pending, (work) => work());
    await Promise.allSettled([restoring, notes]);
    this.#publish((await notes).flat());
    await restoring;
    const times = deletions.map(({ dueAt }) => dueAt).filter((dueAt) => dueAt > now);
    if (this.notes.size + this.#restoreAt.size > 0) times.push(now + RETRY_INTERVAL);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  async #restore(pdb: PdbInfo): Promise<void> {
    const { api, clock, log, recorder, view } = this.#term;
    try {
      view.pdbs.observe(await restorePdb(api, pdb));
      log.info({ pdb: pdb.key }, "Restored a PDB");
    } catch (error) {
      if (!hasCode(error, ...REFUSALS)) throw error;
      this.#restoreAt.set(pdb.key, clock.monotonic() + RETRY_INTERVAL);
      const message = `Rota cannot undo the change that ${RELAXED} records: ${error.message}`;
      recorder.record({
        resource: Pdbs,
        object: pdb,
        type: "Warning",
        reason: "RestoreRefused",
        message,
        occasion: "",
      });
    }
  }

  async #reap({ pdb, change, drain, pdbClass }: Reaping): Promise<Blocker | undefined> {
    const { api, log, view } = this.#term;
    const made = ensure(this.#attempts, drain.turnId, () => []);
    const attempt = `${pdb.key} ${JSON.stringify(change)}`;
    if (made.filter((earlier) => earlier === attempt).length >= MOST_ATTEMPTS) return this.#giveUp(pdb, drain);
    const current = await this.#confirmed(pdb);
    if (!current) return undefined;

    if (drain.policy.pdbReaper.mode === "Delete") {
      // Logged first: after a crash between the two, the log would be the only copy.
      const manifest = { apiVersion: Pdbs.apiVersion, kind: Pdbs.kind, ...current };
      log.warn({ pdb: pdb.key, class: pdbClass, node: drain.node, manifest }, "Deleting a PDB");
      const { uid, resourceVersion } = current.metadata;
      await api.delete(Pdbs, pdb, { preconditions: { uid, resourceVersion } });
      await view.pdbs.refresh();
      const message = `${pdbClass}: deleted so that node ${drain.node} can drain. Its manifest is in the coordinator's log.`;
      this.#tell(pdb, drain, "Deleted", message);
    } else {
      view.pdbs.observe(
        await api.swap(Pdbs, current.metadata, relaxPatch(current, change), { fieldManager: FIELD_MANAGER }),
      );
      log.info({ pdb: pdb.key, class: pdbClass, node: drain.node, change }, "Relaxed a PDB");
      const message = `${pdbClass}: relaxed while node ${drain.node} drains. It is restored afterwards.`;
      this.#tell(pdb, drain, "Relaxed", message);
    }
    made.push(attempt);
    return undefined;
  }

  /** The PDB as it is now, if that and its pods' templates and scale are still what it was judged on. */
  async #confirmed(judged: PdbInfo): Promise<Pdb | undefined> {
    const { api, replan, view } = this.#term;
    const current = await api.get(Pdbs, judged);
    view.pdbs.observe(current);
    const coverage = view.cluster.coverages.get(judged.key);
    if (!coverage || !isSameJson(coverage.pdb, judged)) return undefined;
    if (!judged.handedBack) coverage.templates = await readTemplates(api, coverage);
    if (standingOf(coverage) !== "Ordinary") return void replan();
    if (!needsWantedPods(judged, coverage.pods.size)) return current;
    const judgedOn = coverage.wantedPods;
    coverage.wantedPods = await readWantedPods(api, coverage, view.cluster);
    if (coverage.wantedPods === judgedOn) return current;
    replan();
    return undefined;
  }

  #giveUp(pdb: PdbInfo, drain: Drain): Blocker {
    const blocker: Blocker = {
      ...because("ReapingReverted"),
      subject: `pdb/${pdb.key}`,
      message: `Something has reverted Rota's change to PDB ${pdb.key} ${MOST_ATTEMPTS} times, so Rota has given up on it for this turn.`,
      unblockedBy: "Correct the PDB at its source, such as its GitOps repository.",
    };
    this.#tell(pdb, drain, "ReapingAbandoned", sentenceOf(blocker));
    return blocker;
  }

  async #forceDelete({ pod, drain: { node, turnId } }: ForceDeletion): Promise<undefined> {
    const { api, log, recorder } = this.#term;
    await unless(api.delete(Pods, pod, { gracePeriodSeconds: 0, preconditions: { uid: pod.uid } }), 409);
    log.warn({ pod: keyOf(pod), node }, "Force-deleted a pod");
    const message = `Still Terminating after drain.forceDeleteAfter, so it was force-deleted from node ${node}.`;
    recorder.record({
      resource: Pods,
      object: pod,
      type: "Warning",
      reason: "ForceDeleted",
      message,
      occasion: turnId,
    });
    return undefined;
  }

  async #noting({ node }: Drain, subject: string, work: Promise<Blocker | undefined>): Promise<[string, Blocker][]> {
    try {
      const note = await work;
      return note ? [[node, note]] : [];
    } catch (error) {
      if (!hasCode(error, ...REFUSALS)) throw error;
      const [cause, unblockedBy] =
        error.status.code === 403
          ? ["the coordinator may not", REAPING_ADVICE]
          : [`the API server refuses: ${plainText(error.message)}`, "Correct that object, or the admission rule."];
      const message = `The policy asks Rota to act on ${subject}, but ${cause}.`;
      return [[node, { ...because("ReapingRefused"), subject, message, unblockedBy }]];
    }
  }

  #publish(notes: [string, Blocker][]): void {
    const before = [...this.notes];
    this.notes.clear();
    for (const [node, note] of notes) ensure(this.notes, node, () => []).push(note);
    if (!isSameJson(before, [...this.notes])) this.#term.replan();
  }

  #tell(pdb: PdbInfo, { turnId }: Drain, reason: EventReason, message: string): void {
    this.#term.recorder.record({ resource: Pdbs, object: pdb, type: "Warning", reason, message, occasion: turnId });
  }
}
