import { Command } from "commander";
import { describeFailure } from "./failure.ts";
import { commandFirst } from "./leading-flags.ts";
import { VERSION } from "./version.ts";

/** With no commands yet. */
export function emptyProgram(name: string): Command {
  return new Command(name)
    .description("Reboots Kubernetes nodes for OS updates, in turns, without the applications noticing.")
    .version(VERSION)
    .helpCommand(false)
    .configureHelp({ subcommandTerm: (command) => `${command.name()}${command.usage().replace("[options]", "")}` })
    .addHelpText("after", `\nStart with ${name} status. For flags and examples: ${name} COMMAND --help`)
    .configureOutput({ outputError: (text, write) => write(usageError(text)) });
}

/** Runs the command that this process was started with. */
export async function run(programNamed: (name: string) => Command): Promise<void> {
  try {
    const program = programNamed(process.argv[1]?.endsWith("kubectl-rota") ? "kubectl rota" : "rota");
    await program.parseAsync(commandFirst(program, process.argv.slice(2)), { from: "user" });
  } catch (error) {
    process.stderr.write(`rota: ${describeFailure(error)}\n`, () => process.exit(1));
  }
}

function usageError(text: string): string {
  const problem = text.replace(/^error: /, "").trim();
  return `rota: ${problem.replaceAll("\n", " ")} (see --help)\n`;
}
