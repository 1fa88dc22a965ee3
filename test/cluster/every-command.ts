import type { Command } from "commander";
import { createProgram } from "../../cli/program.ts";

/** They run until they are stopped, so the test runs them through a turn instead. */
const DAEMONS = ["agent", "coordinator"];
/** By the name of the argument, or of a flag that is required. */
const SAMPLES: Record<string, string> = { node: "a", policy: "default", "os-version": "1.0.0" };

/** One line for each command that the program declares, in each of its formats. A new command is in it at once. */
export function everyCommandLine(): { words: string[]; format: string | undefined }[] {
  const program = createProgram();
  const commands = program.createHelp().visibleCommands(program);
  return commands
    .filter((command) => !DAEMONS.includes(command.name()))
    .flatMap((command) => {
      const option = (long: string) => command.options.find((each) => each.long === long);
      return [undefined, ...(option("--output")?.argChoices ?? [])].flatMap((format) =>
        argumentsOf(command).map((args) => ({
          words: [command.name(), ...args, ...(option("--yes") ? ["--yes"] : []), ...(format ? ["-o", format] : [])],
          format,
        })),
      );
    });
}

function argumentsOf(command: Command): string[][] {
  const required = command.options.filter(({ mandatory }) => mandatory);
  let lines: string[][] = [required.map((option) => `${option.long}=${SAMPLES[option.name()]}`)];
  if (command.options.some(({ long }) => long === "--done")) lines = [["--reason=test"], ["--done"]];
  for (const argument of command.registeredArguments) {
    const sample = SAMPLES[argument.name()];
    const values = argument.argChoices ?? (sample ? [sample] : []);
    if (values.length > 0) lines = lines.flatMap((line) => values.map((value) => [...line, value]));
    else if (argument.required) throw new Error(`Add a sample of <${argument.name()}>, for rota ${command.name()}.`);
  }
  return lines;
}
