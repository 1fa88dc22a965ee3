import { access, constants, readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { Clock } from "../../shared/time/clock.ts";
import type { HookResult, HookRun } from "./host.ts";
import { runProgram } from "./program.ts";

/** A ConfigMap's key, but not the dotted folders that the kubelet keeps beside them. */
const FILE_NAME = /^[\w-][\w.-]*$/;

const MOST_HOOK_FILES = 256;

/** A folder that is missing or unreadable has no hook that could run. */
export async function hookFilesIn(hooksDir: string | undefined): Promise<string[]> {
  if (!hooksDir) return [];
  const names = (await readdir(hooksDir).catch(() => [])).filter((name) => FILE_NAME.test(name)).sort();
  const checks = await Promise.allSettled(names.map((name) => access(resolve(hooksDir, name), constants.X_OK)));
  return names.filter((_, index) => checks[index]?.status === "fulfilled").slice(0, MOST_HOOK_FILES);
}

/** Whoever edits a policy chooses the name, and must not get to choose what runs as root on every node. */
export async function runExecHook(
  hooksDir: string | undefined,
  { name, env, timeout }: HookRun,
  clock: Clock,
  signal: AbortSignal,
): Promise<HookResult> {
  const failed = (output: string): HookResult => ({ outcome: "Failed", output });
  const notStarted = (why: string): HookResult =>
    failed(`It did not start (${plainText(why)}). It must be an executable file in --hooks-dir, with a #! line.`);
  if (!FILE_NAME.test(name)) {
    return failed(`"${plainText(name, 60)}" is not a plain file name. Name a file in --hooks-dir, with no path.`);
  }
  if (!hooksDir) return failed("The agent has no --hooks-dir. Give it the folder that holds this hook.");

  try {
    const file = resolve(hooksDir, name);
    const result = await runProgram({ file, args: [], env, timeout, afterwards: "Kill" }, clock, signal);
    switch (result.ending) {
      case "Exited":
        if (result.exitCode === 0) return { outcome: "Passed", output: result.output };
        return failed(result.output || `It exited with status ${result.exitCode} and printed nothing.`);
      case "TimedOut":
        return { outcome: "TimedOut", output: result.output };
      case "NotStarted":
        return notStarted(result.output);
      default:
        return failed(result.output || "It was killed.");
    }
  } catch (error) {
    return notStarted(messageOf(error));
  }
}
