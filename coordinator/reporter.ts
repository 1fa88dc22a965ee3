import type { Pause } from "../shared/api/state.ts";
import type { PdbFinding } from "./planner/pdb/audit.ts";
import { nextUnreadyAt } from "./reaper/pending.ts";
import type { Round, Task, Term } from "./round.ts";
import { shortageNotices } from "./status/app-notices.ts";
import { findingNotice, findingsOf, malformedNotices, nodeNotices } from "./status/notices.ts";
import { steeringNotices, waitingNotices } from "./status/people-notices.ts";

/** Records the Events that each round calls for, and keeps the findings on PDBs for the metrics. */
export class Reporter implements Task {
  readonly name = "reports";
  readonly pause = 1_000;
  findings: PdbFinding[] = [];
  readonly #term: Term;
  #inheritedPauses?: readonly Pause[];

  constructor(term: Term) {
    this.#term = term;
  }

  /** Also wakes the planner when a PDB turns `Unready`, which happens by time alone. */
  async run(round: Round): Promise<number> {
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
