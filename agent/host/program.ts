import { addAbortListener, once } from "node:events";
import { plainText } from "../../shared/text.ts";
import type { Clock } from "../../shared/time/clock.ts";

const MAX_OUTPUT_LENGTH = 500;
/** How long output may still arrive after the exit. A child that was left running can hold the pipe open for ever. */
const OUTPUT_GRACE = 200;

interface Program {
  file: string;
  args: string[];
  /** Its whole environment, but for PATH. */
  env: NodeJS.ProcessEnv;
  timeout: number;
  /** What becomes of its process group once we no longer wait for it. */
  afterwards: "Kill" | "LeaveRunning";
}

/** `output` is the end of what it printed, or why it did not start, as plain text. */
type ProgramResult =
  | { ending: "Exited"; exitCode: number; output: string }
  | { ending: "NotStarted" | "Signalled" | "TimedOut" | "Abandoned"; output: string };

/** Runs a program in a process group of its own, with no shell. */
export async function runProgram(program: Program, clock: Clock, signal: AbortSignal): Promise<ProgramResult> {
  // Loaded here, because most agents never run anything.
  const { execa } = await import("execa");
  if (signal.aborted) return { ending: "Abandoned", output: "" };
  const child = execa(program.file, program.args, {
    env: { PATH: process.env.PATH, ...program.env },
    extendEnv: false,
    detached: true,
    stdin: "ignore",
    all: true,
    buffer: false,
    reject: false,
  });
  const { pid } = child;
  if (pid === undefined) return { ending: "NotStarted", output: plainText((await child).originalMessage ?? "") };

  let tail = "";
  child.all.setEncoding("utf8").on("data", (text: string) => {
    tail = (tail + text).slice(-2 * MAX_OUTPUT_LENGTH);
  });

  const stopWaiting = new AbortController();
  const letGo = (): void => {
    stopWaiting.abort();
    if (program.afterwards === "Kill") killGroup(pid);
  };
  // At once, for the agent may exit before any promise settles.
  const onAbort = addAbortListener(signal, letGo);
  const exited = once(child, "exit").catch(() => undefined);
  await Promise.race([exited, clock.sleep(program.timeout, stopWaiting.signal)]);
  const { exitCode, signalCode } = child;
  onAbort[Symbol.dispose]();
  letGo();

  const drained = new AbortController();
  await Promise.race([child, clock.sleep(OUTPUT_GRACE, drained.signal)]);
  drained.abort();

  const output = plainText(tail.trimEnd().slice(-MAX_OUTPUT_LENGTH), MAX_OUTPUT_LENGTH);
  if (exitCode !== null) return { ending: "Exited", exitCode, output };
  if (signal.aborted) return { ending: "Abandoned", output };
  return { ending: signalCode ? "Signalled" : "TimedOut", output };
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing of it was left.
  }
}
