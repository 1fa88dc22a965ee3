import { expect, test } from "vitest";
import { agentMetrics } from "../../agent/metrics.ts";
import { CoordinatorMetrics } from "../../coordinator/metrics/metrics.ts";
import { findingsOf } from "../../coordinator/status/notices.ts";
import { HOLD } from "../../shared/api/names.ts";
import { numbered, World } from "./snapshots.ts";

const samplesIn = (text: string) => text.split("\n").filter((line) => line.startsWith("rota_"));

async function scrape(world: World, metrics = new CoordinatorMetrics("test")) {
  const round = world.round();
  return samplesIn(await metrics.scrape({ round, findings: findingsOf(round) }, world.now));
}

test("the leader counts nodes by phase and reason, stalls, unreadable sources and blocking PDBs", async () => {
  const world = new World({ a: {}, b: { annotations: { [HOLD]: "debugging" } }, blind: {}, silent: {} });
  const unreadable = { status: "Unknown", reason: "SourceUnreadable", message: "", lastTransitionTime: "" } as const;
  world.report("blind", { conditions: [{ type: "RebootRequired", ...unreadable }] });
  world.reboots.delete("silent");
  world.addPdb("db", { pods: 1, maxUnavailable: 0 });
  world.addPod("db-0", "b", { labels: { app: "db" }, annotations: { [HOLD]: "backup" } });
  world.cluster.coverages.get("default/db").templates = new Map([["db-0", { app: "db" }]]);
  world.request(["a", "b"]);
  world.grant();
  world.enter("a", "Rebooting");
  world.advance("1h");

  expect(await scrape(world)).toEqual(
    expect.arrayContaining([
      'rota_nodes{policy="default",phase="Rebooting"} 1',
      'rota_nodes{policy="default",phase="Unknown"} 1',
      'rota_nodes_waiting{policy="default",reason="Held"} 1',
      'rota_nodes_waiting{policy="default",reason="Halted"} 0',
      'rota_oldest_pending_seconds{policy="default"} 3600',
      'rota_turns_stalled{policy="default"} 1',
      'rota_nodes_source_unreadable{policy="default"} 1',
      'rota_blocking_pdbs{class="Misconfigured"} 1',
    ]),
  );
});

test("the number of series does not grow with the cluster", async () => {
  const large = new World(numbered(200));
  large.stage("2.0");
  large.grant();
  expect(await scrape(large)).toHaveLength((await scrape(new World(["a"]))).length);
});

test("a deleted policy's gauges go, and a replica that no longer leads says nothing of the cluster", async () => {
  const [world, metrics] = [new World(["a"]), new CoordinatorMetrics("test")];
  expect(await scrape(world, metrics)).toContain("rota_leader 1");
  world.policies.clear();
  expect((await scrape(world, metrics)).join()).not.toContain("default");

  const standby = await metrics.scrape(undefined, world.now);
  expect(samplesIn(standby)).toContain("rota_leader 0");
  expect(standby).not.toContain("rota_nodes");
});

test("each turn is counted once, with its phases, by the leader of its time", async () => {
  const [world, metrics] = [new World(["a", "b"]), new CoordinatorMetrics("test")];
  world.request();
  world.finish(world.grant());
  const counter = metrics.turnCounter();
  await counter.run(world.round());
  world.grant();
  world.enter("b", "Draining");
  world.advance("90s");
  world.finish("b");
  await counter.run(world.round());
  await counter.run(world.round());

  expect(await scrape(world, metrics)).toEqual(
    expect.arrayContaining([
      'rota_turns_total{policy="default",outcome="Completed"} 1',
      'rota_turns_total{policy="default",outcome="Aborted"} 0',
      'rota_phase_duration_seconds_sum{phase="Draining"} 90',
    ]),
  );
});

test("each turn is counted once, also after its node's clock has stepped back", async () => {
  const [world, metrics] = [new World(["a"]), new CoordinatorMetrics("test")];
  const counter = metrics.turnCounter();
  await counter.run(world.round());
  for (const step of [3_600_000, -1_800_000]) {
    world.now += step;
    world.request();
    world.finish(world.grant());
    for (let round = 0; round < 3; round++) await counter.run(world.round());
  }

  expect(await scrape(world, metrics)).toContain('rota_turns_total{policy="default",outcome="Completed"} 2');
});

test("an agent that knows nothing yet does not claim to be up to date", async () => {
  const world = new World(["a"]);
  expect(await agentMetrics({}).metrics()).toMatch(/^rota_agent_reboot_required NaN$/im);
  expect(samplesIn(await agentMetrics(world.status("a")).metrics())).toContain("rota_agent_reboot_required 0");
});
