import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { REPO_ROOT } from "./binaries.ts";
import { cached } from "./cache.ts";

/** The release that today's code must stay compatible with. */
const COMMIT = "f6af6ea0d8b1732ecc991105050c4429f6246650";
const LIBRARY = `export { createProgram } from "./cli/program.ts";
export { PolicySpec } from "./shared/api/policy.ts";
export * as names from "./shared/api/names.ts";
`;

export interface Release {
  /** Its files, as committed. */
  root: string;
  /** Its `rota.js`. */
  program: string;
  /** A module with its `createProgram`, `PolicySpec` and `names`. */
  library: string;
  chart: string;
  /** The oldest Kubernetes that accepts its CRDs. */
  kubernetes: string;
}

/** Built from git history into `.cache/`, once, with the dependencies of its own lock file. */
export async function earlierRelease(): Promise<Release> {
  const root = await cached(join(REPO_ROOT, ".cache/releases", COMMIT.slice(0, 7)), build);
  const at = (path: string): string => join(root, path);
  return {
    root,
    program: at("dist/rota.js"),
    library: at("library/rota.js"),
    chart: at("manifests/chart"),
    kubernetes: "1.34",
  };
}

async function build(root: string): Promise<void> {
  const git = execa({ cwd: REPO_ROOT });
  await git("git", ["cat-file", "-e", COMMIT]).catch(() => {
    throw new UserError(`The upgrade tests build commit ${COMMIT}, which this clone lacks. Run git fetch --unshallow.`);
  });
  console.error(`Building commit ${COMMIT.slice(0, 7)} into .cache/ (once)`);
  await mkdir(root);
  const inRoot = execa({ cwd: root });
  await git("git", ["archive", `--output=${join(root, "source.tar")}`, COMMIT]);
  await inRoot("tar", ["--extract", "--file=source.tar", "--exclude=test"]);
  await inRoot("npm", ["ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]);
  await writeFile(join(root, "library.ts"), LIBRARY);
  await inRoot(process.execPath, ["scripts/build.mjs"]);
  await inRoot(process.execPath, ["scripts/build.mjs", "library", "library.ts"]);
  for (const spent of ["node_modules", "source.tar"]) await rm(join(root, spent), { recursive: true });
}
