import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { execaNode } from "execa";
import type { Mutation } from "./mutations.ts";
import type { Order, ShardReport } from "./shard.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const TRACE_LINES = 150;

/** Plays each order in a process of its own, against Rota as it is or with one safeguard cut out. */
export async function campaign(orders: Order[], mutation?: Mutation): Promise<ShardReport[]> {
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
      plugins: mutation ? [await mutator(mutation)] : [],
    });
    // A run's garbage dies young, but not young enough for the default heap.
    const options = { nodeOptions: ["--max-semi-space-size=64"] };
    const shards = orders.map((order) => execaNode(outfile, [JSON.stringify(order)], options));
    return (await Promise.all(shards)).map(({ stdout }) => JSON.parse(stdout));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Spreads the runs over shards, whose seeds count on from `seed`. */
export function ordersFor(runs: number, shards: number, seed: number): Order[] {
  return Array.from({ length: Math.min(shards, runs) }, (_, index) => ({
    seed: seed + index,
    runs: Math.ceil((runs - index) / shards),
    shrink: true,
  }));
}

export function explain({ failure }: ShardReport, traceLines = TRACE_LINES): string[] {
  if (!failure) return [];
  const { violation, seed, path, scenario, trace } = failure;
  const replay = `For the whole trace: npm run test:simulation -- --seed ${seed} --path ${path}`;
  return [[violation, ...trace.slice(-traceLines), JSON.stringify(scenario), replay].join("\n")];
}

async function mutator({ name, file, find, replace }: Mutation): Promise<Plugin> {
  const path = join(ROOT, file);
  const parts = (await readFile(path, "utf8")).split(find);
  if (parts.length !== 2)
    throw new Error(`To remove ${name}, ${file} must contain this once, not ${parts.length - 1} times: ${find}`);
  return {
    name: "mutation",
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, (source) =>
        source.path === path ? { contents: parts.join(replace), loader: "ts" } : undefined,
      ),
  };
}
