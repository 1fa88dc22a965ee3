/** Writes every generated file. With --check, writes nothing and fails if one is out of date. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { REPO_ROOT } from "../test/rig/binaries.ts";
import { chartReference } from "./generate-chart.ts";
import { cliReference } from "./generate-cli.ts";
import { dashboard } from "./generate-dashboard.ts";
import { fieldCheck } from "./generate-field-check.ts";
import { keyReference } from "./generate-keys.ts";
import { chartCrds, kustomizeBase } from "./generate-manifests.ts";
import { metricTables, referencePages } from "./generate-reference.ts";
import { versionCopies } from "./generate-version.ts";

/** Gives the text of its files, by their path in the repository. */
type Generator = () => Record<string, string> | Promise<Record<string, string>>;

/** In order: one may read what an earlier one wrote. */
const generators: Generator[] = [
  versionCopies,
  chartCrds,
  fieldCheck,
  dashboard,
  referencePages,
  cliReference,
  keyReference,
  chartReference,
  metricTables,
  kustomizeBase,
];

const checkOnly = process.argv.includes("--check");

for (const generate of generators) {
  for (const [name, text] of Object.entries(await generate())) {
    const path = join(REPO_ROOT, name);
    if (text === (await readFile(path, "utf8").catch(() => undefined))) continue;
    if (checkOnly) {
      console.error(`${name} is out of date. Run \`npm run generate\` and commit the result.`);
      process.exitCode = 1;
    } else {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
      console.log(`Wrote ${name}`);
    }
  }
}
