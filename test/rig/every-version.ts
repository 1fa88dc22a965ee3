// `npm run test:versions -- [MINOR...] [vitest's filters]` runs the cluster tests on each minor in turn.
import { execa } from "execa";
import { REPO_ROOT } from "./binaries.ts";
import { kubernetesMinor, MINORS } from "./versions.ts";

const args = process.argv.slice(2);
const firstFilter = args.findIndex((arg) => !/^(v?\d+\.\d+,?)+$/.test(arg));
const named = args.splice(0, firstFilter < 0 ? args.length : firstFilter).flatMap((arg) => arg.split(","));
const minors = named.length > 0 ? named.filter(Boolean).map((minor) => kubernetesMinor(minor)) : MINORS;

const verdicts: string[] = [];
for (const minor of minors) {
  console.log(`\n===== Kubernetes ${minor} =====`);
  const { failed } = await execa("vitest", ["run", "--project=cluster", ...args], {
    cwd: REPO_ROOT,
    preferLocal: true,
    env: { RIG_KUBERNETES: minor },
    stdio: "inherit",
    reject: false,
  });
  verdicts.push(`Kubernetes ${minor}: ${failed ? "FAILED" : "passed"}`);
  if (failed) process.exitCode = 1;
}
console.log(`\n${verdicts.join("\n")}`);
