import { binary } from "./binaries.ts";
import { bundle } from "./bundle.ts";

/** Installs and builds before the workers start, so that a download never counts against a test's timeout. */
export default async function setup(): Promise<void> {
  for (const name of ["etcd", "kube-apiserver", "dbus-daemon"] as const) await binary(name);
  // If the build is broken, the tests that need it try again and report why. The others can still run.
  await bundle().catch(() => undefined);
}
