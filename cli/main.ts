#!/usr/bin/env node
import { describeFailure } from "./failure.ts";
import { createProgram } from "./program.ts";

try {
  await createProgram(process.argv[1]?.endsWith("kubectl-rota") ? "kubectl rota" : "rota").parseAsync();
} catch (error) {
  process.stderr.write(`rota: ${describeFailure(error)}\n`, () => process.exit(1));
}
