import { binary } from "./binaries.ts";

/** Installs before the workers start, so that a download never counts against a test's timeout. */
export default async function setup(): Promise<void> {
  for (const name of ["etcd", "kube-apiserver", "dbus-daemon"] as const) await binary(name);
}
