import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { VERSION } from "../cli/version.ts";
import { REPO_ROOT } from "../test/rig/binaries.ts";

const CHART = "manifests/chart/Chart.yaml";
const LOCK_FILE = "package-lock.json";

/** Copies package.json's version. The image's tag follows the chart's `appVersion`. */
export async function versionCopies(): Promise<Record<string, string>> {
  const read = (path: string): Promise<string> => readFile(join(REPO_ROOT, path), "utf8");
  const lock = JSON.parse(await read(LOCK_FILE));
  for (const entry of [lock, lock.packages[""]]) entry.version = VERSION;
  return {
    [CHART]: (await read(CHART)).replace(/^(version|appVersion): .*$/gm, `$1: ${VERSION}`),
    [LOCK_FILE]: `${JSON.stringify(lock, null, 2)}\n`,
  };
}
