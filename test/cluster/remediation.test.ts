import { expect, test } from "vitest";
import { MEDIK8S_EXCLUDE } from "../../shared/api/names.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";

const labelOn = (cluster: Cluster, name: string) => cluster.node(name)?.metadata.labels?.[MEDIK8S_EXCLUDE];

test("medik8s is held off a rebooting node until its turn stalls or is released, though its agent is down (G5)", async (t) => {
  const nodes = { stalls: {}, released: {}, theirs: { labels: { [MEDIK8S_EXCLUDE]: "true" } } };
  const names = Object.keys(nodes);
  const cluster = await simulate(t, { nodes, policy: { maxUnavailable: 3, reboot: { timeout: "15s" } } });
  const theirs = cluster.record(() => labelOn(cluster, "theirs"));
  for (const host of cluster.hosts) host.staysDown = true;

  for (const name of names) await cluster.requestReboot(name);
  for (const name of names) await cluster.untilRebooted(name);
  await cluster.settle();
  expect(names.map((name) => labelOn(cluster, name))).toEqual(["true", "true", "true"]);

  expect(await cluster.rota("release", "released", "--yes")).toMatchObject({ exitCode: 0 });
  await expect.poll(() => labelOn(cluster, "released")).toBeUndefined();
  await cluster.untilStalled("stalls");
  await expect.poll(() => labelOn(cluster, "stalls")).toBeUndefined();
  expect(cluster.isCordoned("stalls")).toBe(true);

  await cluster.untilStalled("theirs");
  await Promise.all(cluster.hosts.map((host) => host.powerOn()));
  await expect.poll(() => cluster.leftoverMarks()).toEqual([`node/theirs: ${MEDIK8S_EXCLUDE}`]);
  expect(theirs).toEqual(["true"]);
});
