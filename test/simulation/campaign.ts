import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { execaNode } from "execa";
import { type Mutation, mutator } from "./mutator.ts";
import type { Order, ShardReport } from "./shard.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const TRACE_LINES = 150;

const REMEMBERED_JSON = join(ROOT, "test/simulation/model/remembered-json.ts");
const REMEMBERING: Plugin = {
  name: "remembered JSON",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/json\.ts$/ }, ({ path, importer, resolveDir }) => {
      const isFronted = importer !== REMEMBERED_JSON && join(resolveDir, path) === join(ROOT, "shared/json.ts");
      return isFronted ? { path: REMEMBERED_JSON } : undefined;
    }),
};

/** Plays the orders in a process of their own. Each may name one of the mutations. */
export async function campaign(orders: Order[], mutations: readonly Mutation[] = []): Promise<ShardReport[]> {
  const folder = await mkdtemp(join(tmpdir(), "rota-simulation-"));
  const outfile = join(folder, "shard.mjs");
  try {
    await build({
      entryPoints: [join(ROOT, "test/simulation/shard.ts")],
      outfile,
      bundle: true,
      format: "esm",
      platform: "node",
      banner: {
        js: 'import{createRequire as requireFrom}from"node:module";const require=requireFrom(import.meta.url);',
      },
      plugins: [REMEMBERING, await mutator(ROOT, mutations)],
    });
    // A run's garbage dies young, but not young enough for the default heap.
    const options = { nodeOptions: ["--max-semi-space-size=64"] };
    return JSON.parse((await execaNode(outfile, [JSON.stringify(orders)], options)).stdout);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** With no lines of the trace, the scenario is left out too. */
export function explain({ failures }: ShardReport, traceLines = TRACE_LINES): string[] {
  return failures.map(({ violation, seed, path, scenario, trace }) => {
    const story = traceLines > 0 ? [...trace.slice(-traceLines), JSON.stringify(scenario)] : [];
    return [violation, ...story, `To replay: npm run test:simulation -- --seed ${seed} --path ${path}`].join("\n");
  });
}
