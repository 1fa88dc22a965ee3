import { because } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { plainText } from "../../shared/text.ts";
import { SlotClock } from "../clock-steps.ts";
import { isGateFresh } from "../planner/explain/pool-checks.ts";
import { isWaiting } from "../planner/fleet/fleet.ts";
import type { GateCheck } from "../planner/fleet/snapshot.ts";
import type { Policy } from "../planner/policy/policies.ts";
import type { Round, Task, Term } from "../round.ts";
import { checkGate, type GateResult } from "./check.ts";

/** Gates have no watch, so they are asked again this often, but only while a node waits for them. */
const CHECK_INTERVAL = 3_000;

type EndSilences = (round: Round, policy: string, url: string) => Promise<{ node: string } | undefined>;

/** Checks each policy's gates on its own, so that a slow one delays no other policy. */
export class GateKeeper implements Task {
  readonly name = "gates";
  readonly pause = 100;
  readonly #endSilences: EndSilences;
  readonly #steps: SlotClock;
  readonly #checks = new Map<string, GateCheck>();
  readonly #term: Term;
  readonly #checking = new Set<string>();

  constructor(term: Term, endSilences: EndSilences) {
    this.#term = term;
    this.#endSilences = endSilences;
    this.#steps = new SlotClock(term.clock);
  }

  /** By policy. A step of the clock makes none look fresher than it is. */
  checks(): Map<string, GateCheck> {
    const corrected = [...this.#checks].map(([name, check]): [string, GateCheck] => [
      name,
      { ...check, checkedAt: this.#steps.correct(name, check.checkedAt) },
    ]);
    return new Map(corrected);
  }

  async run(round: Round): Promise<number | undefined> {
    const { snapshot, plan } = round;
    const now = this.#term.clock.now();
    const gated = [...plan.fleet.pools.values()]
      .filter(({ policy, fleetNodes }) => policy.spec.gates.length > 0 && fleetNodes.some(isWaiting))
      .map(({ policy }) => policy);
    for (const name of this.#checks.keys())
      if (!gated.some((policy) => policy.name === name)) this.#checks.delete(name);
    const checks = this.checks();
    for (const policy of gated) {
      const check = checks.get(policy.name);
      const isRecent =
        isGateFresh(check, policy, snapshot.slots, now) && now - (check?.checkedAt ?? 0) < CHECK_INTERVAL;
      if (!isRecent && !this.#checking.has(policy.name)) void this.#check(policy, round, now);
    }
    return gated.length > 0 ? now + CHECK_INTERVAL : undefined;
  }

  async #check({ name, revision, spec }: Policy, round: Round, checkedAt: number): Promise<void> {
    this.#checking.add(name);
    const answers = spec.gates.map(async (gate): Promise<Blocker[]> => {
      // The last turn's own silence would hide what that turn has broken.
      const standing = gate.alertmanager && (await this.#endSilences(round, name, gate.alertmanager.url));
      const answer = standing ? blindedBy(standing) : await checkGate(gate, this.#term);
      if (answer.passed) return [];
      return [
        {
          ...because("GateShut"),
          subject: `gate/${plainText(gate.name)}`,
          message: answer.message,
          unblockedBy: answer.unblockedBy,
        },
      ];
    });
    this.#checks.set(name, { policyRevision: revision, checkedAt, blockers: (await Promise.all(answers)).flat() });
    this.#checking.delete(name);
    this.#term.replan();
  }
}

function blindedBy({ node }: { node: string }): GateResult {
  return {
    passed: false,
    message: `Alertmanager has not ended the silence of ${node}'s turn, which may hide what that turn has broken.`,
    unblockedBy: "Mend what `rota doctor` says of the silences, or wait until that one expires.",
  };
}
