import { FLOOR_MUTATIONS } from "./floor-mutations.ts";
import { RELEASE_MUTATIONS } from "./release-mutations.ts";
import { TURN_MUTATIONS } from "./turn-mutations.ts";

export const MUTATIONS = [...TURN_MUTATIONS, ...FLOOR_MUTATIONS, ...RELEASE_MUTATIONS];
