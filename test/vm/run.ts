/** `npm run test:vm`: fetches and builds with the network, then runs the test without one. */
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { binary, REPO_ROOT } from "../rig/binaries.ts";
import { buildImages } from "./images.ts";
import { checkPrerequisites, guestDebian, nodeRuntime } from "./parts.ts";

try {
  await checkPrerequisites();
  for (const name of ["etcd", "kube-apiserver", "kubelet", "kube-proxy", "helm"] as const) await binary(name);
  await nodeRuntime();
  await guestDebian();
  await buildImages();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message);
  process.exit(1);
}

// The new namespace has no way out, so the guests can reach the test's control plane and nothing else.
const script = "ip link set lo up && exec node_modules/.bin/vitest run --config test/vm/vitest.config.ts";
const result = await execa("unshare", ["--net", "sh", "-c", script], {
  cwd: REPO_ROOT,
  stdio: "inherit",
  reject: false,
});
process.exitCode = result.exitCode ?? 1;
