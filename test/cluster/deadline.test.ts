import { expect, test } from "vitest";
import { BEFORE_REBOOT_HOOKS, HOLD } from "../../shared/api/names.ts";
import { simulate } from "../rig/simulate.ts";
import { annotatePod, untilEvent } from "./drain-support.ts";

test("a team hears of its move and its hook, the deadline passes its hook and hold, and the report shows it", async (t) => {
  const policy = { workloadRules: { hookTimeout: "1s" } };
  const cluster = await simulate(t, { nodes: ["a"], policy });
  await cluster.statefulSet("db", { annotations: { [BEFORE_REBOOT_HOOKS]: "example.com/flushed" } });
  const report = async (...flags: string[]) => {
    const { exitCode, stdout } = await cluster.rota("report", "-o", "json", ...flags);
    return { exitCode, ...JSON.parse(stdout).nodes[0] };
  };

  await cluster.stageUpdate();
  expect((await untilEvent(cluster, "db", "MoveAhead")).metadata.namespace).toBe("default");
  expect((await untilEvent(cluster, "db-0", "HookAbortedTurn")).message).toContain("did not answer within 1s");
  await cluster.untilWaiting("a", "BackOff");
  const neededSince = cluster.status("a").need?.since;
  expect(await report("--within", "1s")).toMatchObject({ exitCode: 1, neededSince, rebootedAt: null, overdue: true });

  await annotatePod(cluster, "db", { [HOLD]: "month end" });
  await cluster.setPolicy({ ...policy, deadline: "1h" });
  await untilEvent(cluster, "db", "DeadlineAhead");
  await cluster.untilWaiting("a", "Held");
  await cluster.setPolicy({ ...policy, deadline: "1s" });
  await cluster.untilRolledOut();
  await untilEvent(cluster, "db-0", "HookOverruled");

  const { version, bootedAt: rebootedAt } = cluster.status("a").host ?? {};
  expect(await report()).toMatchObject({ exitCode: 0, node: "a", version, neededSince, rebootedAt, overdue: true });
  expect(await report("--within", "14d")).toMatchObject({ exitCode: 0, overdue: false });
  expect((await cluster.rota("report", "-o", "csv")).stdout).toContain(
    `\na,${version},${neededSince},${rebootedAt},true,`,
  );
});
