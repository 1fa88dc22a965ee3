import { expect, test } from "vitest";
import { VERSION } from "../../cli/version.ts";
import { DETACHED, MAINTENANCE } from "../../shared/api/names.ts";
import { controllerOf } from "../../shared/kube/objects.ts";
import { bundle } from "../rig/bundle.ts";
import { earlierRelease, LAST_RELEASE } from "../rig/earlier-release.ts";
import { clusterRunning, startAs, stopAll } from "./upgrade-support.ts";

const HOOK = "example.com/drained";
const last = await earlierRelease(LAST_RELEASE);

test("a surge and a maintenance that the last release began are finished today (G5, G6, G9)", async (t) => {
  const today = await bundle();
  const machines = { surging: {}, mended: {}, spare: {} };
  const cluster = await clusterRunning(t, { agents: last.program, coordinator: last.program }, machines);
  await cluster.setPolicy({ maxUnavailable: 2 });
  await cluster.deployment("web", { startOn: "surging" });
  const original = cluster.pods("web")[0]?.metadata.name ?? "";
  cluster.behave("web", { unready: true });
  cluster.behave(original, { unready: false });
  const serving = cluster.record(() => cluster.serving("web"));
  await cluster.annotate("mended", { [MAINTENANCE]: "a disk" });
  await cluster.untilPhase("mended", "Maintenance");
  await cluster.requestReboot("surging");
  await cluster.until("the replacement has a node", () => cluster.pods("web").filter(({ spec }) => spec.nodeName)[1]);

  await stopAll(cluster);
  const [surge, maintenance] = ["surging", "mended"].map((name) => cluster.status(name).turn?.id);
  const detached = cluster.pods("web").filter(({ metadata }) => metadata.annotations?.[DETACHED]);
  expect(detached).toMatchObject([{ metadata: { name: original } }]);
  const pods = cluster.record(() => cluster.pods("web").map(({ metadata }) => metadata.uid));
  const phases = cluster.record(() => [
    cluster.phase("surging"),
    cluster.phase("mended"),
    cluster.isCordoned("mended"),
  ]);
  await startAs(cluster, { agents: today, coordinator: today });
  await cluster.settle(1000);
  expect(phases).toEqual([["Draining", "Maintenance", true]]);
  expect(pods).toHaveLength(1);

  cluster.behave("web", { unready: false });
  const surged = [{ deployment: "default/web" }];
  expect(await cluster.untilTurnEnds("surging")).toMatchObject({ id: surge, outcome: "Completed", surged });
  await cluster.annotate("mended", { [MAINTENANCE]: null });
  expect(await cluster.untilTurnEnds("mended")).toMatchObject({ id: maintenance, outcome: "Completed" });

  expect(Math.min(...serving)).toBe(1);
  expect(cluster.rebootOrder()).toEqual(["surging"]);
  await expect.poll(() => cluster.pods("web").map((pod) => controllerOf(pod)?.kind)).toEqual(["ReplicaSet"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test.for(["agents", "coordinator"] as const)(
  "with the %s upgraded first, a turn that was accepted ends, and no other starts until the rest is upgraded (G7)",
  async (side, t) => {
    const today = await bundle();
    const earlier = { agents: last.program, coordinator: last.program };
    const cluster = await clusterRunning(t, earlier, { a: {}, b: {} });
    await cluster.setPolicy({ hooks: { afterDrain: [{ annotation: HOOK }] } });
    await cluster.requestReboot("a");
    await cluster.untilAsked("a", "AfterDrain");
    await cluster.requestReboot("b");
    const turns = cluster.record(() => cluster.status("b").turn !== undefined);
    const offers = cluster.record(() => cluster.status("b").offer?.id);

    await stopAll(cluster);
    await startAs(cluster, { ...earlier, [side]: today });
    await cluster.annotate("a", { [HOOK]: "true" });
    expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
    const reason = { cause: "AgentOutdated", message: expect.stringContaining(VERSION) };
    expect(await cluster.untilWaiting("b", "Held")).toMatchObject(reason);
    expect(JSON.parse((await cluster.rota("why", "b", "-o", "json")).stdout).reasons).toMatchObject([reason]);
    await expect.poll(() => cluster.slotHolders()).toEqual([]);
    await cluster.settle(1000);
    expect(turns).toEqual([false]);
    // An earlier agent would accept, so it gets no offer. An earlier coordinator stops at the first refusal.
    expect(offers.filter(Boolean).length).toBeLessThanOrEqual(side === "agents" ? 1 : 0);

    for (const process of side === "agents" ? [cluster.coordinator] : [cluster.host("b").agent]) {
      await process.stop();
      process.use(today).start();
    }
    await cluster.untilAsked("b", "AfterDrain");
  },
);
