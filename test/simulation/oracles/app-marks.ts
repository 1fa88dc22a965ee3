import { isDeepStrictEqual } from "node:util";
import { APPS_NAMESPACE, isAppPod, isDetached, ownerOf, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import type { Report, Turns } from "./turns.ts";

/** G5 for detached pods, placeholders and relaxed PDBs. Returns a function that lists what is still out of place. */
export function checkAppMarks(world: World, turns: Turns, report: Report): () => string[] {
  const { store, server } = world;
  const originals = new Map(store.all("poddisruptionbudgets").map(({ metadata, spec }) => [metadata.name, spec]));

  // The coordinator gives back what an agent could not.
  turns.listeners.lost.push(({ node }, by) => {
    const left = store.all("pods").find((it) => it.spec.nodeName === node && isDetached(it) && serves(it));
    if (left && by.role === "agent" && server.hasBeenOpen && world.machines.get(node)?.agent?.isSound)
      report("G5", `${by.name} freed its slot and left ${left.metadata.name} detached`);
  });

  return () => {
    const pods = store.all("pods").filter(({ metadata }) => !metadata.deletionTimestamp);
    const strays = pods.filter((pod) => isAppPod(pod) && (isDetached(pod) || !ownerOf(pod)));
    const placeholders = pods.filter(({ metadata }) => metadata.namespace !== APPS_NAMESPACE);
    const relaxed = store
      .all("poddisruptionbudgets")
      .filter(
        ({ metadata, spec }) =>
          metadata.annotations?.["rota.dev/relaxed"] || !isDeepStrictEqual(spec, originals.get(metadata.name)),
      );
    return [
      ...strays.map(({ metadata }) => `${metadata.name} is detached`),
      ...placeholders.map(({ metadata }) => `the placeholder ${metadata.name} is left`),
      ...relaxed.map(({ metadata }) => `the PDB ${metadata.name} is not as it was`),
    ];
  };
}
