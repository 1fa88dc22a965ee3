import { UserError } from "../../shared/errors.ts";

export const OLDEST = "1.30";
export const NEWEST = "1.34";
/** Every minor from the oldest that the chart claims to the newest that conda-forge has. */
export const MINORS: readonly string[] = [OLDEST, "1.31", "1.32", "1.33", NEWEST];

/** The Kubernetes minor that the rig runs: the one named, or else RIG_KUBERNETES, or else the newest. */
export function kubernetesMinor(named: string | undefined = process.env.RIG_KUBERNETES): string {
  if (!named) return NEWEST;
  const minor = /^v?(1\.\d+)$/.exec(named.trim())?.[1];
  if (!minor) throw new UserError(`"${named}" is not a Kubernetes minor. Write one such as ${MINORS.join(", ")}.`);
  return minor;
}
