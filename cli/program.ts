import { Command } from "commander";
import { addDaemonCommands } from "./daemons/commands.ts";
import { VERSION } from "./version.ts";
import { addWritingCommands } from "./write/commands.ts";

/** Only declares the commands. Each loads its own code when it runs. */
export function createProgram(): Command {
  const program = new Command("rota")
    .description("Reboots Kubernetes nodes for OS updates, in turns, without the applications noticing.")
    .version(VERSION)
    .configureOutput({
      outputError: (text, write) =>
        write(
          `rota: ${text
            .replace(/^error: /, "")
            .trim()
            .replaceAll("\n", " ")} (see --help)\n`,
        ),
    });
  addWritingCommands(program);
  addDaemonCommands(program);
  return program;
}
