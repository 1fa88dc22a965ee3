import { join } from "node:path";
import { untilAdmissionIsCurrent } from "./admission-probes.ts";
import type { ControlPlane } from "./control-plane.ts";
import { releaseUnderTest } from "./subject.ts";
import { until } from "./wait.ts";

export { untilAdmissionIsCurrent };

/** Installs the shipped manifests as a user would, and returns once all of them are in force. */
export async function install(plane: ControlPlane): Promise<void> {
  await plane.kubectl(["apply", "-k", join(releaseUnderTest()?.root ?? "", "manifests")]);
  await untilAdmissionIsCurrent(plane);
  const isServed = async (): Promise<boolean> => {
    const kinds = ["NodeReboot", "RebootPolicy"].map((kind) => plane.api.discover("rota.dev/v1", kind));
    return !(await Promise.all(kinds)).includes(undefined);
  };
  await until("Rota's CRDs are served", isServed, { interval: 100 });
}
