import { Director } from "./director.ts";
import { attend, releaseSlots, unfinished } from "./ending.ts";
import { World } from "./model/world.ts";
import { narrate } from "./narrator.ts";
import { isOnlyNoisy } from "./noise.ts";
import { checkAppMarks } from "./oracles/app-marks.ts";
import { Damage, type Spread } from "./oracles/damage.ts";
import { checkEvictions } from "./oracles/evictions.ts";
import { checkFloors } from "./oracles/floor.ts";
import { checkIsolation } from "./oracles/isolation.ts";
import { checkLimits } from "./oracles/limits.ts";
import { checkMaintenance } from "./oracles/maintenance.ts";
import { checkMarks } from "./oracles/marks.ts";
import { checkRamp } from "./oracles/ramp.ts";
import { checkReboots } from "./oracles/reboots.ts";
import { checkReleases } from "./oracles/releases.ts";
import { checkSilence } from "./oracles/silence.ts";
import { checkStops } from "./oracles/stops.ts";
import { checkTimeouts } from "./oracles/timeouts.ts";
import { type Report, Turns } from "./oracles/turns.ts";
import { checkUncordons } from "./oracles/uncordons.ts";
import { checkVersions } from "./oracles/versions.ts";
import type { Scenario } from "./scenario.ts";
import { Teams } from "./teams.ts";

/** From the end of the last fault. It covers a few back-offs and a repeated reboot call. */
const PATIENCE = 30 * 60_000;
/** Far more than a run needs, so that a busy loop fails and does not hang. */
const MOST_STEPS = 300_000;

export interface Result {
  /** The first guarantee that was broken, and how. */
  violation?: string;
  struck: string[];
  reboots: number;
  /** By Rota, and not by a person. */
  wasHalted: boolean;
  spread: Spread;
  steps: number;
  /** Of virtual time. */
  seconds: number;
  trace: string[];
}

/** Plays one scenario until the rollout has ended or a guarantee is broken. The same scenario plays the same way. */
export async function simulate(scenario: Scenario, traced = false): Promise<Result> {
  const world = new World(scenario, traced);
  const { timeline, server } = world;
  let violation: string | undefined;
  let hasEnded = false;
  let wasHalted = false;
  world.store.onChange("configmaps", () => {
    wasHalted ||= world.state.halts?.some(({ node }) => node !== "") ?? false;
  });
  const report: Report = (guarantee, message) => {
    violation ??= `${guarantee}: ${message}`;
    timeline.note("VIOLATION", `${guarantee}: ${message}`);
  };

  if (traced) narrate(world);
  const turns = new Turns(world);
  for (const check of [
    checkLimits,
    checkReboots,
    checkReleases,
    checkStops,
    checkEvictions,
    checkRamp,
    checkUncordons,
    checkFloors,
  ])
    check(world, turns, report);
  const damage = new Damage(world);
  checkVersions(world, turns, damage, report);
  checkMaintenance(world, turns, report);
  checkSilence(world, report);
  checkTimeouts(world, report);
  const marksLeft = checkMarks(world, turns, report);
  const podsLeft = checkAppMarks(world, turns, report);
  const reviewRefusals = checkIsolation(world, report);
  const director = new Director(world);
  const teams = new Teams(world);
  world.start();

  const review = () => {
    timeline.after(1_000, review);
    const calmFor = timeline.now - director.calmAt;
    if (calmFor < 0 && isOnlyNoisy(scenario)) releaseSlots(world);
    if (calmFor < 0) return;
    attend(world, calmFor);
    teams.attend(calmFor);
    reviewRefusals(calmFor);
    // Two leaders may keep withdrawing each other's reservations, and only an election would end that.
    if (scenario.coordinators === "both leading" && calmFor > 60_000) world.replicas[1]?.kill();
    const left = [...unfinished(world), ...marksLeft(), ...podsLeft()];
    hasEnded = left.length === 0;
    if (!hasEnded && calmFor > PATIENCE) report("The rollout did not end", left.join("; "));
  };
  timeline.after(1_000, review);

  // `step` relies on being called from a promise job.
  await undefined;
  while (!violation && !hasEnded) {
    try {
      await timeline.step();
    } catch (error) {
      report("The model threw", String(error));
    }
    if (timeline.steps > MOST_STEPS) report("A busy loop", `${MOST_STEPS} steps in ${timeline.now} ms`);
    if (server.unmodelled) report("The model lacks a request", server.unmodelled);
  }
  const reboots = [...world.machines.values()].reduce((sum, { boots }) => sum + boots, 0);
  return {
    violation,
    struck: director.struck,
    reboots,
    wasHalted,
    spread: damage.spread,
    steps: timeline.steps,
    seconds: timeline.now / 1000,
    trace: timeline.trace ?? [],
  };
}
