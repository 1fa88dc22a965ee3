import { LEADER_LEASE } from "../../shared/api/names.ts";
import { groupBy } from "../../shared/maps.ts";
import { type Benchmark, type Figure, formatted } from "./figure.ts";
import { HOSTED, withHostedFleet } from "./hosted-fleet.ts";
import { requestsSince } from "./setup.ts";

const MAX_UNAVAILABLE = 2;
const WRITES = ["create", "update", "patch", "delete"];

export const writes: Benchmark = {
  name: "writes",
  method: () =>
    `Counts every write of Rota's in the audit log of a whole rollout, ${MAX_UNAVAILABLE} nodes at a time. Events and refused ` +
    `writes count. The leader's renewals do not, as they go by the clock. ${HOSTED}`,
  async run({ of }) {
    const small = await writesANode(of(50, 5));
    const large = await writesANode(of(500, 10));
    const value = Math.abs(large.value / small.value - 1) * 100;
    return [small, large, { what: "Difference", value, unit: "%", target: 10 }];
  },
};

function writesANode(count: number): Promise<Figure> {
  // Without this, the log would be rotated in mid-rollout.
  const flags = { apiServer: ["--audit-log-maxsize=2000"] };
  return withHostedFleet(count, { audit: true, flags }, async ({ plane, rollOut }) => {
    const began = Date.now();
    await rollOut(MAX_UNAVAILABLE);
    const written = requestsSince(plane, began).filter(
      ({ verb, objectRef }) => WRITES.includes(verb) && objectRef?.name !== LEADER_LEASE,
    );
    const kinds = groupBy(written, ({ role, objectRef }) => `${role}: ${objectRef?.resource}`);
    const detail = [...kinds]
      .map(([kind, { length }]) => `${kind} ${formatted(length / count)}`)
      .sort()
      .join("\n");
    return { what: `API writes at ${count} nodes`, value: written.length / count, unit: "a node", detail };
  });
}
