import { isDeepStrictEqual } from "node:util";
import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { Pdbs, resource } from "../../shared/kube/resources.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { inParallel } from "../../shared/parallel.ts";
import { pdbsNeedingTemplates, standingOf } from "../planner/pdb/exemption.ts";
import type { Round, Task, Term } from "../round.ts";
import { readTemplates } from "../view/templates.ts";
import { doubtfulPdbs, readWantedPods } from "../view/wanted-pods.ts";

const RIGHT_CHECK_INTERVAL = 3_000;
const OWNER_CHECK_INTERVAL = 60_000;

const AccessReviews = resource<KubeObject & { status: { allowed: boolean } }>(
  "authorization.k8s.io/v1",
  "SelfSubjectAccessReview",
  "selfsubjectaccessreviews",
);

async function mayPatchPdbs(api: Api): Promise<boolean> {
  const spec = { resourceAttributes: { group: "policy", resource: Pdbs.plural, verb: "patch" } };
  return (await api.create(AccessReviews, { metadata: {}, spec })).status.allowed;
}

/** Looks up what judging PDBs needs and no watch delivers: the right to reap, and owners' templates and scales. */
export class PdbFacts implements Task {
  readonly name = "PDB facts";
  readonly pause = 100;
  mayReap?: boolean;
  readonly #term: Term;
  #rightCheckedAt = Number.NEGATIVE_INFINITY;
  #ownersCheckedAt = Number.NEGATIVE_INFINITY;

  constructor(term: Term) {
    this.#term = term;
  }

  async run({ plan, snapshot }: Round): Promise<number | undefined> {
    const { api, clock, failures, replan } = this.#term;
    const now = clock.monotonic();
    const wantsToReap = [...plan.fleet.pools.values()].some(
      ({ policy, fleetNodes }) =>
        policy.spec.pdbReaper.mode !== "Report" && fleetNodes.some(({ status }) => status.need),
    );
    if (wantsToReap && now - this.#rightCheckedAt >= RIGHT_CHECK_INTERVAL) {
      await failures.attempt({ what: "find out whether it may change PDBs" }, async () => {
        const mayReap = await mayPatchPdbs(api);
        if (mayReap !== this.mayReap) replan();
        this.mayReap = mayReap;
      });
      this.#rightCheckedAt = now;
    }

    const isDue = now - this.#ownersCheckedAt >= OWNER_CHECK_INTERVAL;
    if (isDue) this.#ownersCheckedAt = now;
    const lookedUp =
      (await this.#lookUpTemplates(snapshot.cluster, isDue)) + (await this.#lookUpScales(snapshot.cluster, isDue));
    const toWallTime = clock.now() - clock.monotonic();
    if (wantsToReap) return toWallTime + this.#rightCheckedAt + RIGHT_CHECK_INTERVAL;
    return lookedUp > 0 ? toWallTime + this.#ownersCheckedAt + OWNER_CHECK_INTERVAL : undefined;
  }

  /** Each of these two resolves to how many PDBs depend on what it looks up. */
  async #lookUpTemplates(cluster: Cluster, isDue: boolean): Promise<number> {
    const { api, failures, replan } = this.#term;
    const needing = new Set(pdbsNeedingTemplates(cluster));
    if (isDue) for (const each of cluster.coverages.values()) if (!needing.has(each)) each.templates = undefined;
    await inParallel(
      [...needing].filter((coverage) => isDue || standingOf(coverage) === "Unknown"),
      (coverage) =>
        failures.attempt({ what: `read the owners of the pods under PDB ${coverage.pdb.key}` }, async () => {
          const templates = await readTemplates(api, coverage);
          if (!isDeepStrictEqual(templates, coverage.templates)) replan();
          coverage.templates = templates;
        }),
    );
    return needing.size;
  }

  async #lookUpScales(cluster: Cluster, isDue: boolean): Promise<number> {
    const { api, failures, replan } = this.#term;
    const doubtful = doubtfulPdbs(cluster);
    await inParallel(
      doubtful.filter(({ wantedPods }) => isDue || wantedPods === undefined),
      (coverage) =>
        failures.attempt({ what: `read the scale of the workloads under PDB ${coverage.pdb.key}` }, async () => {
          const wantedPods = await readWantedPods(api, coverage, cluster);
          if (wantedPods !== coverage.wantedPods) replan();
          coverage.wantedPods = wantedPods;
        }),
    );
    return doubtful.length;
  }
}
