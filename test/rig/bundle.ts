import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { REPO_ROOT } from "./binaries.ts";
import { tempFolder } from "./janitor.ts";
import { releaseUnderTest } from "./subject.ts";

let built: Promise<string> | undefined;

/**
 * The path of `rota.js`, built once into a temporary folder, so that an edit or another build cannot change it under a
 * running test. Child processes inherit the path. Set RIG_BUNDLE to test a bundle that is already built.
 */
export function bundle(): Promise<string> {
  const release = releaseUnderTest();
  if (release) return Promise.resolve(release.program);
  built ??= process.env.RIG_BUNDLE ? Promise.resolve(process.env.RIG_BUNDLE) : build();
  return built;
}

async function build(): Promise<string> {
  const folder = tempFolder("bundle");
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  await execa(process.execPath, ["scripts/build.mjs", join(folder, "dist")], { cwd: REPO_ROOT });
  process.env.RIG_BUNDLE = join(folder, "dist/rota.js");
  return process.env.RIG_BUNDLE;
}
