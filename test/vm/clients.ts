/** The applications' users, who go through the Services from outside the guests. */
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { sleep } from "../rig/wait.ts";
import { ETCD_URL, memberAddress, WEB_URL } from "./apps.ts";

const INTERVAL = 1000;
const PATIENCE = 30_000;
/** After this long the writer tries again, and may get another member. */
const WRITE_TIMEOUT = 5000;

export interface Experience {
  seconds: number;
  requests: number;
  failedRequests: number;
  acknowledgedWrites: number;
  lostWrites: number;
  longestWriteGapSeconds: number;
  /** While most members were not even listening. */
  secondsWithoutQuorum: number;
}

/** Uses both applications for as long as `during` takes. */
export async function useApplications(members: number, during: () => Promise<void>): Promise<Experience> {
  const start = performance.now();
  const prefix = `${Date.now()}/`;
  const written: { key: string; at: number }[] = [];
  const answers: Promise<boolean>[] = [];
  const quorums: Promise<boolean>[] = [];
  let attempts = 0;
  let isOver = false;
  const repeat = async (step: () => unknown): Promise<void> => {
    while (!isOver) await Promise.all([step(), sleep(INTERVAL)]);
  };
  const clients = Promise.all([
    // These two keep their pace, however long an answer takes.
    repeat(() => answers.push(succeeds(call(WEB_URL)))),
    repeat(() => quorums.push(hasMajority(members))),
    repeat(async () => {
      const key = base64(prefix + attempts++);
      const put = call(`${ETCD_URL}/v3/kv/put`, { key, value: key }, WRITE_TIMEOUT);
      if (await succeeds(put)) written.push({ key, at: performance.now() });
    }),
  ]);
  await during().finally(() => {
    isOver = true;
  });
  const end = performance.now();
  await clients;

  const stored = await keysUnder(prefix);
  const times = [start, ...written.map(({ at }) => at), end];
  const countFalse = async (results: Promise<boolean>[]): Promise<number> =>
    (await Promise.all(results)).filter((result) => !result).length;
  return {
    seconds: Math.round((end - start) / 1000),
    requests: answers.length,
    failedRequests: await countFalse(answers),
    acknowledgedWrites: written.length,
    lostWrites: written.filter(({ key }) => !stored.has(key)).length,
    longestWriteGapSeconds: Math.round(Math.max(...times.slice(1).map((at, i) => at - (times[i] ?? at))) / 100) / 10,
    secondsWithoutQuorum: ((await countFalse(quorums)) * INTERVAL) / 1000,
  };
}

async function hasMajority(members: number): Promise<boolean> {
  const ask = (_: unknown, member: number): Promise<boolean> => succeeds(reach(memberAddress(member), 2379));
  return (await Promise.all(Array.from({ length: members }, ask))).filter(Boolean).length > members / 2;
}

async function keysUnder(prefix: string): Promise<Set<string>> {
  const range = { key: base64(prefix), range_end: base64(`${prefix}~`), keys_only: true };
  const { kvs = [] }: { kvs?: { key: string }[] } = JSON.parse(await call(`${ETCD_URL}/v3/kv/range`, range));
  return new Set(kvs.map(({ key }) => key));
}

/** On a new connection each time, so that the Service chooses each time. */
function call(url: string, body?: object, timeout = PATIENCE): Promise<string> {
  const options = { method: body ? "POST" : "GET", agent: false, signal: AbortSignal.timeout(timeout) };
  return new Promise((resolve, reject) => {
    request(url, options, (reply) => {
      if (reply.statusCode === 200) resolve(text(reply));
      else reject(new Error(`${url} answered ${reply.resume().statusCode}.`));
    })
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
}

async function reach(host: string, port: number): Promise<void> {
  const socket = connect(port, host);
  await once(socket, "connect", { signal: AbortSignal.timeout(WRITE_TIMEOUT) }).finally(() => socket.destroy());
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}

function base64(plain: string): string {
  return Buffer.from(plain).toString("base64");
}
