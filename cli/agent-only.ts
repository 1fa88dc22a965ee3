import * as z from "zod";
import { addAgentCommand } from "./daemons/commands.ts";
import { emptyProgram, run } from "./run.ts";

// The agent checks few objects, so compiling a parser for each schema would cost more than it saves.
z.config({ jitless: true });

void run((name) => {
  const program = emptyProgram(name);
  addAgentCommand(program);
  return program;
});
