import type { TestProject } from "vitest/node";
import { binary } from "./binaries.ts";
import { bundle } from "./bundle.ts";
import { earlierRelease } from "./earlier-release.ts";
import { kubernetesMinor } from "./versions.ts";

/** Installs and builds before the workers start, so that a download never counts against a test's timeout. */
export default async function setup({ config }: TestProject): Promise<void> {
  const minor = kubernetesMinor(config.env?.RIG_KUBERNETES);
  for (const name of ["etcd", "kube-apiserver", "dbus-daemon"] as const) await binary(name, minor);
  // If a build is broken, the tests that need it try again and report why. The others can still run.
  await Promise.allSettled([bundle(), earlierRelease()]);
}
