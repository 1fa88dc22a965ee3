import type { Command } from "commander";
import { addReadingCommands } from "./commands/read.ts";
import { addWritingCommands } from "./commands/write.ts";
import { addCompletion } from "./completion/commands.ts";
import { addAgentCommand, addCoordinatorCommand } from "./daemons/commands.ts";
import { emptyProgram } from "./run.ts";

/** Only declares the commands. Each loads its own code when it runs. */
export function createProgram(name = "rota"): Command {
  const program = emptyProgram(name);
  addReadingCommands(program);
  addWritingCommands(program);
  addCompletion(program);
  addAgentCommand(program);
  addCoordinatorCommand(program);
  return program;
}
