import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { Pdbs, resource } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import { doubtfulPdbs, readWantedPods } from "../planner/pdb/wanted-pods.ts";
import type { Round, Task, Term } from "../round.ts";

const RIGHT_CHECK_INTERVAL = 3_000;
const SCALE_CHECK_INTERVAL = 60_000;

const AccessReviews = resource<KubeObject & { status: { allowed: boolean } }>(
  "authorization.k8s.io/v1",
  "SelfSubjectAccessReview",
  "selfsubjectaccessreviews",
);

async function mayPatchPdbs(api: Api): Promise<boolean> {
  const spec = { resourceAttributes: { group: "policy", resource: Pdbs.plural, verb: "patch" } };
  return (await api.create(AccessReviews, { metadata: {}, spec })).status.allowed;
}

/** Looks up what judging PDBs needs and no watch delivers: the right to reap, and owners' scales. */
export class PdbFacts implements Task {
  readonly name = "PDB facts";
  readonly pause = 100;
  mayReap = false;
  readonly #term: Term;
  #rightCheckedAt = Number.NEGATIVE_INFINITY;
  #scalesCheckedAt = Number.NEGATIVE_INFINITY;

  constructor(term: Term) {
    this.#term = term;
  }

  async run({ plan, snapshot }: Round): Promise<number | undefined> {
    const { api, clock, replan } = this.#term;
    const now = clock.now();
    const wantsToReap = [...plan.fleet.pools.values()].some(
      ({ policy, members }) => policy.spec.pdbReaper.mode !== "Report" && members.some(({ status }) => status.need),
    );
    if (wantsToReap && now - this.#rightCheckedAt >= RIGHT_CHECK_INTERVAL) {
      const mayReap = await mayPatchPdbs(api);
      this.#rightCheckedAt = now;
      if (mayReap !== this.mayReap) replan();
      this.mayReap = mayReap;
    }

    const doubtful = doubtfulPdbs(snapshot.workloads);
    const isDue = now - this.#scalesCheckedAt >= SCALE_CHECK_INTERVAL;
    if (isDue) this.#scalesCheckedAt = now;
    await inParallel(
      doubtful.filter(({ wantedPods }) => isDue || wantedPods === undefined),
      async (coverage) => {
        const wantedPods = await readWantedPods(api, coverage);
        if (wantedPods !== coverage.wantedPods) replan();
        coverage.wantedPods = wantedPods;
      },
    );
    if (wantsToReap) return this.#rightCheckedAt + RIGHT_CHECK_INTERVAL;
    return doubtful.length > 0 ? this.#scalesCheckedAt + SCALE_CHECK_INTERVAL : undefined;
  }
}
