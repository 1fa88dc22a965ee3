#!/usr/bin/env node
import { describeFailure } from "./failure.ts";
import { commandFirst } from "./leading-flags.ts";
import { createProgram } from "./program.ts";

try {
  const program = createProgram(process.argv[1]?.endsWith("kubectl-rota") ? "kubectl rota" : "rota");
  await program.parseAsync(commandFirst(program, process.argv.slice(2)), { from: "user" });
} catch (error) {
  process.stderr.write(`rota: ${describeFailure(error)}\n`, () => process.exit(1));
}
