import { Command } from "commander";
import { expect, test, vi } from "vitest";
import { candidatesFor } from "../../cli/completion/complete.ts";
import { flag, withVariable } from "../../cli/flags.ts";
import { createProgram } from "../../cli/program.ts";
import { prose } from "../../cli/screen.ts";

const program = createProgram();

test.for([
  ["", expect.arrayContaining(["status", "why", "cleanup"])],
  ["why ", "node"],
  ["why --context prod ", "node"],
  ["why a ", []],
  ["hold a ", "node"],
  ["pause ", "policy"],
  ["status -o ", ["wide", "json", "yaml"]],
  ["request --", expect.arrayContaining(["--ignore", "--yes"])],
  ["completion ", ["bash", "zsh", "fish", "kubectl"]],
] as const)('completion of "rota %s"', ([line, expected]) => {
  expect(candidatesFor(program, line.split(" "))).toEqual(expected);
});

test("variables set only the daemons' flags and the connection's, and every example uses flags that exist", () => {
  for (const command of program.commands) {
    const known = command.options.flatMap(({ long, short }) => [long, short]);
    for (const { envVar, long = "" } of command.options) {
      const isSetting = /^(agent|coordinator)$/.test(command.name()) || /^--(kubeconfig|context|namespace)$/.test(long);
      expect(envVar, long).toEqual(isSetting ? expect.stringMatching(/^ROTA_[A-Z_]+$/) : undefined);
    }
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = help.split("\nExamples:\n")[1]?.match(/^ {2}[^#\n]+/gm) ?? [];
    if (!/^(agent|coordinator|__complete)$/.test(command.name())) expect(examples, command.name()).not.toEqual([]);
    for (const line of examples)
      expect(known, line).toEqual(expect.arrayContaining(line.match(/(?<= )--?[a-z-]+/g) ?? []));
  }
});

test("wrapping never breaks the command at the end of a sentence", () => {
  const screen = { width: 30, height: 24, colour: false, wide: false };
  expect(
    prose(screen, "Let the pod finish its work first, or run: kubectl annotate pod backup rota.dev/hold-"),
  ).toEqual(["Let the pod finish its work", "first, or run:", "kubectl annotate pod backup rota.dev/hold-"]);
});

test.for([
  ["1", true],
  ["TRUE", true],
  ["0", undefined],
  ["no", undefined],
  ["false", undefined],
  ["", undefined],
] as const)("ROTA_SWITCH=%s is taken as %s", ([value, yes], { onTestFinished }) => {
  vi.stubEnv("ROTA_SWITCH", value);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(
    new Command()
      .addOption(withVariable(flag("--switch", "")))
      .parse([], { from: "user" })
      .opts().switch,
  ).toBe(yes);
});
