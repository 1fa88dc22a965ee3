import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import type { Scenario, Theme } from "./scenario.ts";

/** Puts another expression in the place of one in Rota's source. */
export interface Edit {
  file: string;
  find: string;
  /** The text that comes next, where the file has the expression more than once. */
  followedBy?: string;
  replace: string;
}

/** One safeguard, and the edit that takes it out. */
export interface Mutation extends Edit {
  name: string;
  /** For a safeguard that stands in two places. */
  also?: Edit;
  /** What the oracles must then report. */
  caughtAs: RegExp;
  /** Skips the clusters in which the safeguard has nothing to do. */
  focus?: Partial<Scenario>;
  /** Draws the faults from those that could call for it. */
  theme?: Theme;
}

/** Builds every mutation into one throw-away bundle, each behind a switch: the global `mutant` names the one in force. */
export async function mutator(root: string, mutations: readonly Mutation[]): Promise<Plugin> {
  const files = new Map<string, { source: string; insertions: { at: number; text: string }[] }>();
  for (const { name, also, ...first } of mutations) {
    for (const { file, find, followedBy = "", replace } of also ? [first, also] : [first]) {
      const path = join(root, file);
      const entry = files.get(path) ?? { source: await readFile(path, "utf8"), insertions: [] };
      const [before = "", ...rest] = entry.source.split(find + followedBy);
      if (rest.length !== 1)
        throw new Error(`To remove ${name}, ${file} must contain this once, not ${rest.length} times: ${find}`);
      entry.insertions.push(
        { at: before.length, text: `(globalThis.mutant === ${JSON.stringify(name)} ? (${replace}) : ` },
        { at: before.length + find.length, text: ")" },
      );
      files.set(path, entry);
    }
  }
  return {
    name: "mutations",
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const entry = files.get(path);
        const contents = entry?.insertions
          .sort((a, b) => b.at - a.at)
          .reduce((source, { at, text }) => source.slice(0, at) + text + source.slice(at), entry.source);
        return contents === undefined ? undefined : { contents, loader: "ts" };
      }),
  };
}
