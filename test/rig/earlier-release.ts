import { mkdir, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { REPO_ROOT } from "./binaries.ts";
import { cached } from "./cache.ts";

/** What either of these stored must open today. */
export const FIRST_RELEASE = "f6af6ea0d8b1732ecc991105050c4429f6246650";
/** Its names must keep working too. */
export const LAST_RELEASE = "dccbec607a0281f170b4da9e3a6ac3aedbd0d4d5";

const LIBRARY = `export { createProgram } from "./cli/program.ts";
export { PolicySpec } from "./shared/api/policy.ts";
export * as names from "./shared/api/names.ts";
`;

export interface Release {
  commit: string;
  /** Its files, as committed. */
  root: string;
  /** Its `rota.js`. */
  program: string;
  /** A module with its `createProgram`, `PolicySpec` and `names`. */
  library: string;
  chart: string;
}

/** Built from git history into `.cache/`, once, with the dependencies of its own lock file. */
export async function earlierRelease(commit: string = FIRST_RELEASE): Promise<Release> {
  const root = await cached(join(REPO_ROOT, ".cache/releases", commit.slice(0, 7)), (folder) => build(commit, folder));
  const at = (path: string): string => join(root, path);
  return {
    commit,
    root,
    program: at("dist/rota.js"),
    library: at("library/rota.js"),
    chart: at("manifests/chart"),
  };
}

/** A file of that commit, tests included, bundled as its `rota.js` is. Resolves to the program. */
export async function earlierProgram({ commit }: Release, entry: string): Promise<string> {
  const name = `${commit.slice(0, 7)}-${basename(entry, ".ts")}`;
  const root = await cached(join(REPO_ROOT, ".cache/releases", name), (folder) =>
    withCheckout(commit, folder, () => execa(process.execPath, ["scripts/build.mjs", "dist", entry], { cwd: folder })),
  );
  return join(root, "dist/rota.js");
}

function build(commit: string, root: string): Promise<void> {
  return withCheckout(commit, root, async () => {
    await writeFile(join(root, "library.ts"), LIBRARY);
    await execa(process.execPath, ["scripts/build.mjs"], { cwd: root });
    await execa(process.execPath, ["scripts/build.mjs", "library", "library.ts"], { cwd: root });
  });
}

async function withCheckout(commit: string, root: string, use: () => Promise<unknown>): Promise<void> {
  const git = execa({ cwd: REPO_ROOT });
  await git("git", ["cat-file", "-e", commit]).catch(() => {
    throw new UserError(`The upgrade tests build commit ${commit}, which this clone lacks. Run git fetch --unshallow.`);
  });
  console.error(`Building commit ${commit.slice(0, 7)} into .cache/ (once)`);
  await mkdir(root);
  const inRoot = execa({ cwd: root });
  await git("git", ["archive", `--output=${join(root, "source.tar")}`, commit]);
  await inRoot("tar", ["--extract", "--file=source.tar"]);
  await inRoot("npm", ["ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]);
  await use();
  for (const spent of ["node_modules", "test", "source.tar"]) await rm(join(root, spent), { recursive: true });
}
