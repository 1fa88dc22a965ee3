import { Command } from "commander";
import { addReadingCommands } from "./commands/read.ts";
import { addWritingCommands } from "./commands/write.ts";
import { addCompletion } from "./completion/commands.ts";
import { addDaemonCommands } from "./daemons/commands.ts";
import { VERSION } from "./version.ts";

/** Only declares the commands. Each loads its own code when it runs. */
export function createProgram(name = "rota"): Command {
  const program = new Command(name)
    .description("Reboots Kubernetes nodes for OS updates, in turns, without the applications noticing.")
    .version(VERSION)
    .helpCommand(false)
    .configureHelp({ subcommandTerm: (command) => `${command.name()}${command.usage().replace("[options]", "")}` })
    .addHelpText("after", `\nStart with ${name} status. For flags and examples: ${name} COMMAND --help`)
    .configureOutput({ outputError: (text, write) => write(usageError(text)) });
  addReadingCommands(program);
  addWritingCommands(program);
  addCompletion(program);
  addDaemonCommands(program);
  return program;
}

function usageError(text: string): string {
  const problem = text.replace(/^error: /, "").trim();
  return `rota: ${problem.replaceAll("\n", " ")} (see --help)\n`;
}
