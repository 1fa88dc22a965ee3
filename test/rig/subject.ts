import type { Release } from "./earlier-release.ts";

let standIn: Release | undefined;

/** The earlier commit that the rig installs and runs just now, or undefined for the working tree. */
export function releaseUnderTest(): Release | undefined {
  return standIn;
}

/** For as long as `work` takes, the rig uses this commit's bundle and manifests. */
export async function withRelease<T>(release: Release, work: () => Promise<T>): Promise<T> {
  standIn = release;
  try {
    return await work();
  } finally {
    standIn = undefined;
  }
}
