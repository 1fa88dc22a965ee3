import { expect, test } from "vitest";
import { formatDuration, MINUTE } from "../../shared/time/duration.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import { sleep } from "../rig/wait.ts";

// `npm run test:faults` sets FAULTS=all.
const OUTAGE = process.env.FAULTS === "all" ? 10 * MINUTE : 2000;
const name = `an API server that is away for ${formatDuration(OUTAGE)} while a node reboots loses nothing (G6)`;

test(name, { timeout: OUTAGE + 6 * MINUTE }, async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  cluster.host("a").staysDown = true;
  await cluster.stageUpdate("a");
  await cluster.untilRebooted("a");

  await cluster.plane.restart("apiServer", async () => {
    cluster.host("b").updateEngine.stage(NEW_VERSION);
    await cluster.host("a").powerOn();
    await sleep(OUTAGE);
  });
  // Kubernetes' own controllers have backed off, and the soak waits until they replace the evicted pods.
  await cluster.until("b's turn has ended", () => cluster.status("b").history, { timeout: 4 * MINUTE });
  await cluster.untilRolledOut();

  expect(cluster.rebootOrder()).toEqual(["a", "b"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
