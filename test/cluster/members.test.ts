import { expect, type TestContext, test } from "vitest";
import { Nodes } from "../../shared/kube/resources.ts";
import { simulate } from "../rig/simulate.ts";

/** A database with no PDB, and one member on each of a, b and c. */
async function withDatabase(t: TestContext, nodes = ["a", "b", "c"]) {
  const cluster = await simulate(t, { nodes });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "c"] });
  const sicken = async (member: string) => {
    cluster.behave(member, { unready: true });
    await cluster.until(`${member} shows unready`, async () =>
      (await cluster.kubectl("get", "statefulset", "db", "--no-headers")).includes("2/3"),
    );
  };
  return { cluster, sicken, members: cluster.record(() => cluster.serving("db")) };
}

test("a node waits while another member is unready, others go meanwhile, and an override lifts it (G7, G8)", async (t) => {
  const { cluster, sicken, members } = await withDatabase(t, ["a", "b", "c", "d"]);
  await sicken("db-1");
  await cluster.stageUpdate(["a", "d"]);
  await cluster.untilRolledOut("d");

  expect(await cluster.untilWaiting("a", "WorkloadDegraded")).toMatchObject({
    subject: "statefulset/default/db",
    message: expect.stringContaining("db-1 is unready"),
  });
  await expect.poll(() => cluster.events("db")).toContainEqual(expect.objectContaining({ reason: "WorkloadDegraded" }));
  expect((await cluster.rota("why", "a")).stdout).toContain("rota request a --ignore workloads");
  expect([cluster.rebootOrder(), Math.min(...members)]).toEqual([["d"], 2]);

  expect(await cluster.rota("request", "a", "--ignore", "workloads", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilRebooted("a");
});

test("a member that was unready before its node's turn keeps the next node until it recovers (G8)", async (t) => {
  const { cluster, sicken, members } = await withDatabase(t);
  await sicken("db-0");
  await cluster.stageUpdate("a");
  await cluster.untilRolledOut("a");
  await cluster.stageUpdate("b");
  await cluster.untilWaiting("b", "WorkloadDegraded");

  cluster.behave("db-0", { unready: false });
  await cluster.untilRolledOut("b");
  expect(Math.min(...members)).toBe(2);
});

test("a Node that is deleted in mid-drain and registers again frees its slot, but the next node waits for its member (G8)", async (t) => {
  const { cluster, members } = await withDatabase(t);
  cluster.behave("db-0", { stuckTerminating: true });
  await cluster.stageUpdate("a");
  await cluster.until("db-0 is evicted", () => cluster.pods("db").some(({ metadata }) => metadata.deletionTimestamp));
  await cluster.stageUpdate("b");

  await cluster.host("a").powerOff();
  await cluster.kubectl("delete", "node", "a");
  await cluster.api.create(Nodes, { metadata: { name: "a" } });
  await cluster.until("a's slot is free", () => !cluster.slotHolders().includes("a"));
  await cluster.until("b waits for the member", () => cluster.why("b").some(({ cause }) => cause === "MemberDown"));
  await cluster.settle();
  expect([cluster.slotHolders(), cluster.host("b").reboots, Math.min(...members)]).toEqual([[], [], 2]);
});
