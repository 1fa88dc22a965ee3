import { createInterface } from "node:readline/promises";
import { UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { print } from "../output.ts";
import { prose, screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, withSession } from "../session.ts";
import { Progress, renderOutcome } from "./progress.ts";

export interface WriteFlags extends OperatorFlags {
  yes?: boolean;
}

/** What a writing command has found to do. Nothing is written before `apply`. */
export interface Change {
  /** Each completes "This will ...". With none, there is nothing to ask or to apply. */
  steps: string[];
  /** What to know before saying yes. */
  warnings?: string[];
  /** What to know afterwards, also if there was nothing to do. */
  notes?: string[];
  /** Writes to many objects go through `progress`. */
  apply(progress: Progress): Promise<void>;
  /** Waits for the effect, also if there was nothing to do. Nothing is reported as done before it ends. */
  andThen?(): Promise<void>;
}

const LONGEST_LINE = 1000;

export function nothingToDo(...notes: string[]): Change {
  return { steps: [], notes, apply: async () => {} };
}

/** Shows the change, asks for consent, applies it and reports. */
export function runChange(flags: WriteFlags, prepare: (session: Session) => Promise<Change>): Promise<void> {
  return withSession(flags, async (session) => {
    const change = await prepare(session);
    const [steps = [], warnings = [], notes = []] = [change.steps, change.warnings, change.notes].map((lines) =>
      lines?.map((line) => plainText(line, LONGEST_LINE)),
    );
    const screen = screenOf(flags);
    const wrapped = (lines: string[]): string[] => lines.flatMap((line) => prose(screen, line, "", "  "));
    const items = [...steps.flatMap((step) => prose(screen, step, "  - ", "    ")), ...wrapped(warnings)];
    const changed = steps.length > 0;
    if (changed && !flags.yes) {
      if (!process.stdin.isTTY)
        throw new UserError(
          `This would ${steps.join("; ")}. ${warnings.map((warning) => `${warning} `).join("")}There is no terminal to ask on, so pass --yes.`,
        );
      await confirm([`On ${session.server} this will:`, ...items]);
    }
    if (changed) await apply(change, steps, flags);
    await change.andThen?.();
    const done = flags.yes ? ["Done:", ...items] : ["Done."];
    await print(flags, { changed, steps, notes: [...warnings, ...notes] }, () => [
      ...(changed ? done : []),
      ...wrapped(notes),
    ]);
  });
}

/** A change that stops halfway says what it did to each object, before it fails. */
async function apply(change: Change, steps: string[], flags: WriteFlags): Promise<void> {
  const progress = new Progress();
  try {
    await change.apply(progress);
  } catch (error) {
    const { outcomes } = progress;
    const changed = outcomes.some(({ done, unknown }) => done.length + unknown.length > 0);
    if (outcomes.length > 0)
      await print(flags, { changed, steps, notes: [], outcomes }, () => outcomes.flatMap(renderOutcome));
    throw error;
  } finally {
    progress.close();
  }
}

/** On stderr, which leaves stdout to `-o json`. */
async function confirm(lines: string[]): Promise<void> {
  process.stderr.write(`${lines.join("\n")}\n`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question("Go on? [y/N] ").catch(() => ""), closed]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new UserError("Nothing was changed.");
}
