import { json } from "node:stream/consumers";
import { pino } from "pino";
import { describe, expect, type TestContext, test } from "vitest";
import { FailureLog } from "../../coordinator/failure-log.ts";
import { type News, NewsDesk } from "../../coordinator/notifications/news.ts";
import { MOST_QUEUED, notifiers } from "../../coordinator/notifications/notifier.ts";
import { sinksOf } from "../../coordinator/notifications/sinks.ts";
import { policyStatusOf } from "../../coordinator/planner/explain/policy-status.ts";
import { serve } from "../rig/prometheus.ts";
import { numbered, START, World } from "./snapshots.ts";

/** A new leader. Each call is a moment later, stores what a coordinator would, and gives the events. */
function leader(world: World, earlier?: { desk: NewsDesk }) {
  world.advance("1s");
  const desk = new NewsDesk(world.now, earlier && JSON.parse(JSON.stringify(earlier.desk.told)));
  const next = () => {
    const round = world.round();
    world.state = round.plan.state;
    for (const [name, pool] of round.plan.fleet.pools)
      world.policies.set(name, { ...pool.policy, status: policyStatusOf(pool, world.now) });
    const news = [...desk.take(round), ...desk.take(world.round())];
    world.advance("1s");
    return news.map(({ event, node, policy }) => `${event} ${node ?? policy}`);
  };
  return Object.assign(next, { desk });
}

describe("news", () => {
  test("of a rollout is told once at each end, though the leader changes in between", () => {
    const world = new World(["a", "b"]);
    const first = leader(world);
    world.request();
    expect(first()).toEqual([]);
    world.grant();
    expect(first()).toEqual(["RolloutStarted default"]);
    expect(leader(world)()).toEqual([]);
    world.finish();
    world.rollOut();
    expect(leader(world)()).toEqual(["RolloutFinished default"]);
    expect(leader(world)()).toEqual([]);
  });

  test("of an abort, a stall and a halt is told once, and not again by a new leader", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    const first = leader(world);
    world.request(["a", "b"]);
    world.stage("2.0", "c");
    world.grant();
    first();
    world.abort("a");
    expect(first()).toEqual(["TurnAborted a"]);
    world.enter("b", "Rebooting");
    world.advance("15m");
    expect(first()).toEqual(["TurnStalled b"]);
    world.boot("c", "1.0");
    expect(first()).toEqual(["Halted c"]);
    expect(first()).toEqual([]);
    expect(leader(world)()).toEqual([]);
  });

  test("of an abort and a stall that came while nobody led is told by the next leader, and by no later one", () => {
    const world = new World(["a", "b"], { maxUnavailable: 2 });
    const first = leader(world);
    world.request();
    world.grant();
    first();
    world.abort("a");
    world.enter("b", "Rebooting");
    world.advance("15m");
    const second = leader(world, first);
    expect(second()).toEqual(["TurnAborted a", "TurnStalled b"]);
    expect(leader(world, second)()).toEqual([]);
  });

  test("of more aborts than are remembered one by one is still told once", () => {
    const nodes = numbered(250);
    const world = new World(nodes, { maxUnavailable: "100%" });
    const first = leader(world);
    world.request();
    world.grant();
    first();
    for (const node of nodes) {
      world.advance("1s");
      world.abort(node);
    }
    expect(first()).toHaveLength(nodes.length);
    expect(Object.keys(first.desk.told.aborts)).toHaveLength(200);
    expect(leader(world, first)()).toEqual([]);
  });

  test("of a rollback that no leader saw is told by the next", () => {
    const world = new World(["a"]);
    world.stage("2.0");
    world.grant();
    world.boot("a", "1.0");
    world.finish();
    expect(leader(world)()).toEqual(["Halted a"]);
  });

  test("is not repeated when a NodeReboot is deleted and comes back", () => {
    const world = new World(["a"]);
    const news = leader(world);
    world.request();
    world.grant();
    news();
    world.abort("a");
    expect(news()).toEqual(["TurnAborted a"]);
    const records = [...world.reboots];
    world.reboots.clear();
    news();
    for (const [name, record] of records) world.reboots.set(name, record);
    expect(news()).toEqual([]);
  });
});

test("no text can become markup, a link or a mention in Slack", () => {
  const message = "` <!channel> <@U1> @here <https://example.com|click> &lt; *bold*\n> quote";
  const [slack] = sinksOf({ slackUrl: "https://hooks.example.com/x\n", clusterName: "prod" });
  const { text } = (slack?.format({ title: "Turn aborted on a", message } as News) ?? {}) as { text?: string };
  expect(text).toMatch(/^prod: Turn aborted on a\n`[^`<>\n]+`$/);
  expect(text).not.toMatch(/@\w|:\/\//);
  expect(text).toContain("&amp;lt;");
});

test.each(["hooks.example.com/s3cret", "ftp://example.com/s3cret", "https://[s3cret", "https://a/s3cret https://b"])(
  "the bad URL %s is refused without being repeated",
  (notifyUrl) => {
    expect(() => sinksOf({ notifyUrl })).toThrow(/^(?!.*s3cret)--notify-url \(ROTA_NOTIFY_URL\) is not an http/);
  },
);

describe("delivery", () => {
  /** Aborts a turn on each node. The endpoint gives these answers, then the last for ever. 0 cuts the connection. */
  async function deliver(t: TestContext, answers: number[], nodes = ["a"]) {
    const requests: { id: string; authorization?: string }[] = [];
    const url = await serve(t, async (request, response) => {
      requests.push({ ...((await json(request)) as News), authorization: request.headers.authorization });
      const status = answers[requests.length - 1] ?? answers.at(-1);
      if (status) response.writeHead(status, { location: "/elsewhere" }).end(request.url);
      else response.destroy();
    });
    const [logs, results, waits]: [string[], string[], number[]] = [[], [], []];
    const clock = { now: () => START, monotonic: () => 0, sleep: async (time: number) => void waits.push(time) };
    const log = pino({}, { write: (line: string) => logs.push(line) });
    const sinks = sinksOf({ notifyUrl: `${url.replace("//", "//rota:p%40ss@")}/s3cret` });
    const term = { clock, log, signal: t.signal, failures: new FailureLog({ clock, log }, () => {}) };
    const refusingStore = () => ({ load: async () => undefined, save: () => Promise.reject(new Error("denied")) });
    const [task] = notifiers(term, sinks, (_, result) => results.push(result), refusingStore);

    const world = new World(nodes, { maxUnavailable: "100%" });
    world.request();
    world.grant();
    await task?.run(world.round());
    world.advance("1s");
    for (const node of nodes) world.abort(node);
    await task?.run(world.round());
    await expect.poll(() => results.length, { timeout: 25_000 }).toBe(nodes.length);
    expect(logs.join()).not.toMatch(/s3cret|127\.0\.0\.1/);
    return { requests, results, waits };
  }

  test("is tried again with the same id, and a URL's credentials go in a header", async (t) => {
    const { requests, results } = await deliver(t, [0, 429, 503, 200]);
    const request = { id: "aborted/turn-1", event: "TurnAborted", authorization: `Basic ${btoa("rota:p@ss")}` };
    expect(requests).toMatchObject([request, request, request, request]);
    expect(results).toEqual(["sent"]);
  });

  test.for([0, 500])("gives up on an endpoint that keeps answering %i", async (status, t) => {
    expect(await deliver(t, [status])).toMatchObject({ results: ["dropped"], waits: [1_000, 4_000, 15_000, 60_000] });
  });

  test.for([302, 404])("neither repeats nor follows an answer of %i", async (status, t) => {
    expect(await deliver(t, [status])).toMatchObject({ results: ["dropped"], requests: [{ node: "a" }] });
  });

  test("drops the oldest when too much is queued", async (t) => {
    const { requests } = await deliver(t, [200], numbered(MOST_QUEUED + 2));
    expect(requests).toHaveLength(MOST_QUEUED);
    expect(requests[0]).toMatchObject({ node: "n02" });
  });
});
