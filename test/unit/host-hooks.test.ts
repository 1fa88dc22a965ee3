import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test, vi } from "vitest";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

const HOUR = 3_600_000;
/** Starts a child that would outlive the hook, and notes its id. */
const LEAVE_CHILD = 'sleep 600 & echo $! > "$0.new"; mv "$0.new" "$0.pid"';

async function hook(script, mode = 0o755) {
  const { root, clock, open } = testMachine();
  const file = root.write("hooks/check", `#!/bin/sh\n${script}\n`, mode);
  const host = await open({ hooksDir: join(root.path, "hooks") });
  const stop = new AbortController();
  const run = (options = {}) => host.runHook({ name: "check", timeout: HOUR, env: {}, ...options }, stop.signal);
  const childStarted = () => until("the hook has a child", () => existsSync(`${file}.pid`));
  const childGone = () =>
    until("the hook's child has gone", async () => {
      const pid = readFileSync(`${file}.pid`, "utf8").trim();
      return /^(Z|$)/.test((await execa("ps", ["-o", "stat=", "-p", pid], { reject: false })).stdout.trim());
    });
  return { root, file, clock, stop, run, childStarted, childGone };
}

test("a hook sees what it is given, and nothing of the agent's environment", async (t) => {
  vi.stubEnv("AGENT_SECRET", "hunter2");
  t.onTestFinished(() => void vi.unstubAllEnvs());
  const { run } = await hook('echo "$ROTA_NODE/$AGENT_SECRET/$(basename a/b)"');
  expect(await run({ env: { ROTA_NODE: "a; b" } })).toEqual({ outcome: "Passed", output: "a; b//b" });
});

test("a failing hook reports the end of its output, as plain text", async () => {
  const { run } = await hook("seq 200000; printf 'raid\\033[31m degraded\\n'; exit 3");
  const { outcome, output } = await run();
  expect(outcome).toBe("Failed");
  expect(output).toMatch(/199999 200000 raid \[31m degraded$/);
  expect(output.length).toBeLessThanOrEqual(500);
});

test("a hook that fails in silence reports its status", async () => {
  expect(await (await hook("exit 3")).run()).toEqual({
    outcome: "Failed",
    output: expect.stringContaining("status 3"),
  });
});

test("at its timeout a hook is killed with its children, though it ignores SIGTERM", async () => {
  const { clock, run, childStarted, childGone } = await hook(`trap '' TERM; echo waiting; ${LEAVE_CHILD}; wait`);
  const result = run();
  await childStarted();
  clock.skip(HOUR);
  expect(await result).toEqual({ outcome: "TimedOut", output: "waiting" });
  await childGone();
});

test("an abort kills a hook with its children", async () => {
  const { stop, run, childStarted, childGone } = await hook(`${LEAVE_CHILD}; wait`);
  const result = run();
  await childStarted();
  stop.abort();
  expect(await result).toMatchObject({ outcome: "Failed" });
  await childGone();
});

test("a child that a hook leaves behind neither holds it up nor survives", async () => {
  const { run, childGone } = await hook(LEAVE_CHILD);
  expect(await run()).toMatchObject({ outcome: "Passed" });
  await childGone();
});

test("a timeout of 0s is obeyed", async () => {
  expect(await (await hook("sleep 600")).run({ timeout: 0 })).toMatchObject({ outcome: "TimedOut" });
});

test("a name with a path or arguments runs nothing", async () => {
  const { file, run } = await hook('touch "$0.ran"');
  for (const name of ["../hooks/check", "./check", file, "check now", "..", ""]) {
    expect(await run({ name })).toEqual({ outcome: "Failed", output: expect.stringContaining("plain file name") });
  }
  expect(existsSync(`${file}.ran`)).toBe(false);
});

test("a hook that is missing or not executable says so, and is not looked for on PATH", async () => {
  const { run } = await hook("true", 0o644);
  expect(await run()).toEqual({ outcome: "Failed", output: expect.stringMatching(/EACCES.*executable/) });
  expect(await run({ name: "true" })).toEqual({ outcome: "Failed", output: expect.stringContaining("ENOENT") });
});

test("without a hooks folder a hook fails and names the flag", async () => {
  const { open, signal } = testMachine();
  const result = await (await open()).runHook({ name: "true", timeout: HOUR, env: {} }, signal);
  expect(result).toEqual({ outcome: "Failed", output: expect.stringContaining("--hooks-dir") });
});
