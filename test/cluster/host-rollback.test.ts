import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { updateState } from "../../shared/api/state.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";

test("a node that is rolled back by the manual's procedure stays on the older version", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { version: NEW_VERSION } } });
  const { updateEngine, reboots } = cluster.host("a");
  const halt = { os: "flatcar", version: NEW_VERSION, node: "a", since: new Date().toISOString() };
  await updateState(cluster.api, DEFAULT_NAMESPACE, (state) => ({ ...state, halts: [halt] }));
  updateEngine.nextBoot = OLD_VERSION;
  await cluster.rota("request", "a", "--yes");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", toVersion: OLD_VERSION });

  // Without SERVER=disabled, update_engine fetches it again.
  await cluster.stageUpdate("a");
  await cluster.untilWaiting("a", "Halted");
  expect(reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);
});
