import { split } from "shlex";
import { messageOf, UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { Clock } from "../../shared/time/clock.ts";
import { SECOND } from "../../shared/time/duration.ts";
import type { RebootAnswer } from "./host.ts";
import { runProgram } from "./program.ts";

/** Some commands never return, because the machine goes down under them. */
const PATIENCE = 30 * SECOND;
/** Above this, a shell is reporting a child that was killed, as a shutdown would do. */
const HIGHEST_OWN_EXIT_CODE = 128;

export interface Command {
  file: string;
  args: string[];
}

/** Quotes group words as in a shell, but nothing is expanded. */
export function parseRebootCommand(text: string | undefined): Command {
  let words: string[];
  try {
    words = split(text ?? "");
  } catch (cause) {
    throw new UserError(`--reboot-command: ${messageOf(cause)}. Close the quote in: ${plainText(text ?? "")}`, {
      cause,
    });
  }
  const [file, ...args] = words;
  if (!file) throw new UserError("--reboot-method command has nothing to run. Give it a --reboot-command.");
  return { file, args };
}

export async function rebootByCommand(command: Command, clock: Clock, signal: AbortSignal): Promise<RebootAnswer> {
  const result = await runProgram(
    { ...command, env: process.env, timeout: PATIENCE, afterwards: "LeaveRunning" },
    clock,
    signal,
  );
  const told = (what: string): string => `The reboot command ${what}${result.output ? `: ${result.output}` : "."}`;
  switch (result.ending) {
    case "NotStarted":
      return { outcome: "Refused", error: `${told("did not start")}. It must be a program in the agent's container.` };
    case "Exited": {
      if (result.exitCode === 0) return { outcome: "Accepted" };
      const outcome = result.exitCode > HIGHEST_OWN_EXIT_CODE ? "Unknown" : "Refused";
      return { outcome, error: told(`exited with status ${result.exitCode}`) };
    }
    case "Signalled":
      return { outcome: "Unknown", error: told("was killed") };
    default:
      return { outcome: "Unknown", error: told("has not returned") };
  }
}
