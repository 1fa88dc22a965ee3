import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE, LEADER_LEASE } from "../../shared/api/names.ts";
import { Leases } from "../../shared/kube/resources.ts";
import { TURNS } from "./scenarios.ts";
import { nameOf } from "./writes.ts";

// `npm run test:faults` sets FAULTS=all. A number picks another sample.
const all = process.env.FAULTS === "all";
const seed = Number(process.env.FAULTS) || 1;
const SAMPLE_SIZE = 3;
// Some writes depend on timing, such as the one that says what a drain waits for, so a turn may not make them.
const TRIES = 10;
const MOST_MISSED = 0.1;

async function revive(cluster, writer) {
  // This spares the wait for the dead leader's Lease to run out.
  if (writer === cluster.coordinator)
    await cluster.api.delete(Leases, { namespace: DEFAULT_NAMESPACE, name: LEADER_LEASE });
  if (writer === cluster.coordinator || cluster.host("a").up) writer.start();
}

async function strike({ cluster, run }, { writer, write, kill }) {
  let struck = false;
  const stop = writer.proxy.intercept((request) => {
    if (struck || nameOf(request) !== write) return undefined;
    struck = true;
    return { dropReply: true, afterwards: () => kill && writer.kill().then(() => revive(cluster, writer)) };
  });
  for (let attempt = 0; attempt < TRIES && !struck; attempt++) await run();
  stop();
  return struck;
}

/** Runs one turn, and lists two faults for each write that it made. */
async function faultsIn({ cluster: { processes }, run }) {
  const earlier = processes.map(({ proxy }) => proxy.requests.length);
  await run();
  return processes.flatMap((writer, index) => {
    const writes = new Set(writer.proxy.requests.slice(earlier[index]).flatMap((request) => nameOf(request) ?? []));
    return [...writes].sort().flatMap((write) => [true, false].map((kill) => ({ writer, write, kill })));
  });
}

/** Each turn has a test file of its own, so that they run side by side. */
export function testEveryWrite(turn: keyof typeof TURNS) {
  const setUp = TURNS[turn];
  const name = `${turn} ends correctly when a writer is killed after a write, or its reply is lost (G2, G5, G6)`;
  test(name, { timeout: all ? 3_600_000 : 300_000 }, async (t) => {
    const repeatable = await setUp(t);
    const first = await faultsIn(repeatable);
    // A sample has no miss to spare, so it is drawn from the writes that two turns in a row have made.
    const second = all ? first : await faultsIn(repeatable);
    const faults = first.filter((fault) => second.some((it) => it.writer === fault.writer && it.write === fault.write));
    expect(faults.map(({ write }) => write)).toEqual(
      expect.arrayContaining(["leases Reserved", ...(repeatable.writes ?? ["pods eviction"]), "nodes cleaned"]),
    );

    const sample = fc.shuffledSubarray(faults, { minLength: SAMPLE_SIZE, maxLength: SAMPLE_SIZE });
    const own = faults.filter(({ write, kill }) => kill && repeatable.writes?.includes(write));
    const chosen = all ? faults : [...own, ...fc.sample(sample, { seed, numRuns: 1 })[0]];
    const missed = [];
    for (const fault of chosen) {
      const what = `${fault.writer.name} ${fault.kill ? "killed after" : "lost the reply to"}: ${fault.write}`;
      const struck = await strike(repeatable, fault).catch((cause) => {
        throw new Error(`${what} (FAULTS=${all ? "all" : seed})`, { cause });
      });
      if (!struck) missed.push(what);
    }

    console.log(
      [
        `${turn}: ${faults.length / 2} writes, ${chosen.length - missed.length} faults injected.`,
        ...missed.map((what) => `Did not recur: ${what}`),
      ].join("\n"),
    );
    expect(missed.length, missed.join("\n")).toBeLessThan(chosen.length * MOST_MISSED);
  });
}
