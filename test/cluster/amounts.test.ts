import { expect, test } from "vitest";
import { PolicySpec } from "../../shared/api/policy.ts";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { installedPlane } from "../rig/simulate.ts";
import { rebootPolicy } from "../rig/workloads.ts";

const GOOD = [
  [0, 0],
  [2, 2],
  ["0", 0],
  ["2", 2],
  ["250", 250],
  ["0%", "0%"],
  ["25%", "25%"],
  ["100%", "100%"],
];
const USUAL_MISTAKES = [-1, "-1", "101%", "2.5", "2.5%", "two", "", " 2", "25 %"];
const ODDITIES = [2.5, "+2", "%", "05%", "2\n", "1234567890"];

const places = {
  policy: (maxUnavailable: unknown) => ({ maxUnavailable }),
  window: (maxUnavailable: unknown) => ({ windows: [{ start: "1:00", duration: "1h", maxUnavailable }] }),
};

test("the API server and the programs agree on what an amount is, and a quoted count is a count", async (t) => {
  const { api } = await installedPlane(t);
  let count = 0;
  const apply = (spec: object) => api.create(RebootPolicies, rebootPolicy(`amount-${count++}`, spec));

  for (const specWith of Object.values(places)) {
    for (const [written, meant] of GOOD) {
      const stored = await apply(specWith(written));
      expect(PolicySpec.parse(stored.spec)).toMatchObject(specWith(meant));
    }
    for (const written of [...USUAL_MISTAKES, ...ODDITIES]) {
      const words = USUAL_MISTAKES.includes(written) ? /maxUnavailable.*must be a count/ : /maxUnavailable/;
      await expect(apply(specWith(written)), JSON.stringify(written)).rejects.toThrow(words);
      expect(PolicySpec.safeParse(specWith(written)).error?.message).toContain("must be a count");
    }
  }
});
