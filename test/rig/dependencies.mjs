// Runs before `npm test` and `npm run demo`, so that both work in a fresh clone. It may import only Node's own modules.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const wanted = Object.keys({ ...dependencies, ...devDependencies });
if (wanted.some((name) => !existsSync(`node_modules/${name}/package.json`))) {
  const { status } = spawnSync("npm", ["ci", "--include=dev", "--no-audit", "--no-fund"], { stdio: "inherit" });
  process.exit(status ?? 1);
}
