import { messageOf, UserError } from "../../shared/errors.ts";
import { ApiError, UnreachableError } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainText } from "../../shared/text.ts";

/** One write to each of many objects, and how far it got. */
export interface BatchResult {
  action: string;
  done: string[];
  refused: string[];
  /** No clear answer came, so the write may have landed (G6). */
  unknown: string[];
  untried: string[];
  problems: { name: string; problem: string }[];
}

interface Fate {
  fate: "done" | "refused" | "unknown" | "untried";
  problem?: string;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const MOST_PROBLEMS = 10;

/** Keeps count of a command's writes, so that one that stops halfway can say where. */
export class Progress {
  readonly #batches: { action: string; fates: Map<string, Fate> }[] = [];
  #stoppedBy: string | undefined;
  #giveUp = (): void => {};
  readonly #givenUp = new Promise<void>((resolve) => {
    this.#giveUp = resolve;
  });

  /**
   * Announces writes, and returns the function that makes them. A refusal costs only its object, and fails the function
   * once the others are written.
   */
  plan<T>(
    action: string,
    objects: readonly T[],
    nameOf: (object: T) => string,
    write: (object: T) => Promise<unknown>,
  ): () => Promise<void> {
    if (this.#batches.length === 0) for (const signal of SIGNALS) process.on(signal, this.#interrupt);
    const fates = new Map<string, Fate>(objects.map((object) => [nameOf(object), { fate: "untried" }]));
    this.#batches.push({ action, fates });
    return async () => {
      const writes = inParallel(objects, async (object) => {
        if (this.#stoppedBy) return;
        fates.set(nameOf(object), { fate: "unknown" });
        fates.set(nameOf(object), await this.#fateOf(() => write(object)));
      });
      await Promise.race([writes, this.#givenUp]);
      const { done, problems } = outcomeOf(action, fates);
      if (done.length === fates.size) return;
      const cause = this.#stoppedBy ?? `${problems[0]?.name}: ${problems[0]?.problem}`;
      throw new UserError(`Could not ${action} (${cause}). ${done.length} of ${fates.size} are done.`);
    };
  }

  get outcomes(): BatchResult[] {
    return this.#batches.map(({ action, fates }) => outcomeOf(action, fates));
  }

  close(): void {
    for (const signal of SIGNALS) process.off(signal, this.#interrupt);
  }

  /** The first lets the writes under way finish, so that their fate is known. The second does not wait. */
  readonly #interrupt = (): void => {
    if (this.#stoppedBy) this.#giveUp();
    else process.stderr.write("Stopping once the writes under way are answered. Interrupt again to stop at once.\n");
    this.#stoppedBy ??= "interrupted";
  };

  async #fateOf(write: () => Promise<unknown>): Promise<Fate> {
    try {
      await write();
      return { fate: "done" };
    } catch (error) {
      const problem = plainText(messageOf(error), 400);
      // Each of the rest would take as long to fail.
      if (error instanceof UnreachableError) this.#stoppedBy ??= problem;
      const mayHaveLanded = error instanceof ApiError ? error.status.code >= 500 : error instanceof UnreachableError;
      return { fate: mayHaveLanded ? "unknown" : "refused", problem };
    }
  }
}

function outcomeOf(action: string, fates: Map<string, Fate>): BatchResult {
  const outcome: BatchResult = { action, done: [], refused: [], unknown: [], untried: [], problems: [] };
  for (const [name, { fate, problem }] of fates) {
    outcome[fate].push(name);
    if (problem) outcome.problems.push({ name, problem });
  }
  return outcome;
}

/** Every name, with only spaces between, to paste into the next command. */
export function renderOutcome({ action, done, refused, unknown, untried, problems }: BatchResult): string[] {
  const line = (label: string, names: string[]): string[] =>
    names.length > 0 ? [`  ${label} (${names.length}): ${names.join(" ")}`] : [];
  return [
    `${action.charAt(0).toUpperCase()}${action.slice(1)}:`,
    ...line("Done", done),
    ...line("Unanswered, so perhaps done", unknown),
    ...line("Not tried", untried),
    ...line("Refused", refused),
    ...problems.slice(0, MOST_PROBLEMS).map(({ name, problem }) => `  ${name}: ${problem}`),
  ];
}
