import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { Api } from "../../shared/kube/api.ts";
import { Cache, type CacheOptions } from "../../shared/kube/cache.ts";
import { Credentials } from "../../shared/kube/credentials.ts";
import { HttpTransport } from "../../shared/kube/http.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";
import { ConfigMaps } from "../../shared/kube/resources.ts";
import type { Transport } from "../../shared/kube/transport.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { ApiProxy } from "../rig/proxy.ts";
import { installedPlane } from "../rig/simulate.ts";

const namespace = "default";

/** Adds to every resourceVersion that the API server gives, as if its etcd had run for very long. */
function shifted(wire: Transport, by: bigint): Transport {
  const shift = <T>(reply: T): T =>
    JSON.parse(JSON.stringify(reply), (key, value) => (key === "resourceVersion" ? `${BigInt(value) + by}` : value));
  return {
    send: async (request) => shift(await wire.send(request)),
    watch: (request, listener, signal) => {
      const query = { ...request.query, resourceVersion: `${BigInt(request.query?.resourceVersion ?? "") - by}` };
      return wire.watch({ ...request, query }, { event: (event) => listener.event(shift(event)) }, signal);
    },
  };
}

/** A cache of each ConfigMap's `value`, behind a proxy, and the changes that it has announced. */
async function watched(
  t: TestContext,
  plane: ControlPlane,
  { shift = 0n, ...options }: Partial<CacheOptions<ConfigMap, string>> & { shift?: bigint } = {},
) {
  const proxy = await ApiProxy.start(plane);
  const credentials = new Credentials({
    kubeconfig: plane.writeKubeconfig("cache", { token: plane.adminToken }, proxy.url),
  });
  const api = new Api(shifted(new HttpTransport(credentials, () => {}), shift));
  const stop = new AbortController();
  t.onTestFinished(() => {
    stop.abort();
    credentials.close();
    proxy.stop();
  });
  const changes: (string | undefined)[] = [];
  const cache = new Cache<ConfigMap, string>(
    { api, clock: new SystemClock() },
    {
      resource: ConfigMaps,
      scope: { namespace, labelSelector: "cached" },
      project: ({ data }) => data?.value,
      onChange: (next) => void changes.push(next),
      wake: () => {},
      ...options,
    },
  );
  const set = async (name: string, value: string | null) =>
    (await api.get(ConfigMaps, { namespace, name }))
      ? api.patch(ConfigMaps, { namespace, name }, { data: { value } })
      : api.create(ConfigMaps, { metadata: { namespace, name, labels: { cached: "" } }, data: { value } });
  const remove = (name: string) => api.delete(ConfigMaps, { namespace, name });
  const contents = () => Object.fromEntries([...cache.items].map(([key, value]) => [key.split("/")[1], value]));
  const until = (expected: object) => expect.poll(contents).toEqual(expected);
  return { cache, proxy, changes, set, remove, contents, until, signal: stop.signal };
}

test.for([
  ["small", 0n],
  ["of 101 bits", 2n ** 100n],
] as const)(
  "with versions that are %s, a lagging or expired watch never takes the cache back",
  async ([, shift], t) => {
    const { cache, proxy, changes, set, remove, contents, until, signal } = await watched(t, await installedPlane(t), {
      shift,
    });
    await set("a", "a1");
    expect(cache).toMatchObject({ isStarting: true, problem: expect.any(String) });
    void cache.run(signal);
    await until({ a: "a1" });
    await set("b", "b1");
    await until({ a: "a1", b: "b1" });
    expect(cache).toMatchObject({ isStarting: false, problem: undefined });

    // Replies that are observed ahead of the watch stay, in whatever order they come. One is left out by `project`.
    let release = proxy.holdWatches();
    const [a2, a3] = [await set("a", "a2"), await set("a", "a3")];
    await set("b", "b2");
    for (const reply of [a3, a2, await set("b", null)]) cache.observe(reply);
    expect(contents()).toEqual({ a: "a3" });
    expect(cache.versionOf("default/a")).toBe(a3.metadata.resourceVersion);
    await set("c", "c1");
    release();
    await until({ a: "a3", c: "c1" });
    expect(changes.splice(0)).toEqual(["a1", "b1", "a3", undefined, "c1"]);

    // A list overtakes the watch. Neither its old events nor an old reply bring back what was deleted.
    release = proxy.holdWatches();
    const c2 = await set("c", "c2");
    await remove("c");
    await cache.refresh();
    cache.observe(c2);
    await set("d", "d1");
    release();
    await until({ a: "a3", d: "d1" });
    expect(changes.splice(0)).toEqual([undefined, "d1"]);

    // After a 410 the cache says that it is out of sync, then finds what it missed, and announces only that.
    release = proxy.holdWatches();
    await remove("d");
    await set("e", "e1");
    const refuseLists = proxy.intercept(() => ({ status: 503 }));
    proxy.expireWatches();
    release();
    await expect.poll(() => cache.problem).toMatch(/^configmaps: /);
    expect(cache.isStarting).toBe(false);
    refuseLists();
    await until({ a: "a3", e: "e1" });
    await expect.poll(() => cache.problem).toBeUndefined();
    expect(changes).toEqual([undefined, "e1"]);
  },
);

const refuseBad = (value: string | undefined) => {
  if (value === "bad") throw new Error("a bad value");
  return value;
};
const throwers = {
  project: { project: ({ data }: ConfigMap) => refuseBad(data?.value) },
  onChange: { onChange: refuseBad },
};

test("an object for which project or onChange throws is named or replaced, and the rest go on (G10)", async (t) => {
  const plane = await installedPlane(t);
  for (const thrower of Object.values(throwers)) {
    const unreadable = ({ metadata }: ConfigMap, error: unknown) => `${metadata.name}: ${(error as Error).message}`;
    const naming = await watched(t, plane, thrower);
    const replacing = await watched(t, plane, { ...thrower, unreadable });
    const { set, remove } = naming;
    await set("a", "bad");
    await set("b", "b1");
    await Promise.all([naming, replacing].map(({ cache, signal }) => cache.start(signal)));
    expect(naming.contents()).toEqual({ b: "b1" });
    expect(naming.cache.problem).toBe("configmaps: default/a cannot be read (a bad value)");
    expect(replacing.contents()).toEqual({ a: "a: a bad value", b: "b1" });

    await set("b", "bad");
    await set("a", "a2");
    await naming.until({ a: "a2", b: "b1" });
    expect(naming.cache.problem).toBe("configmaps: default/b cannot be read (a bad value)");
    await replacing.until({ a: "a2", b: "b: a bad value" });
    expect(replacing.cache.problem).toBeUndefined();

    await remove("b");
    await naming.until({ a: "a2" });
    expect(naming.cache.problem).toBeUndefined();
    await remove("a");
  }
});

test("after etcd is restored from a backup, the cache goes back with it and keeps up", async (t) => {
  const plane = await ControlPlane.start({ apiServerOnly: true });
  t.onTestFinished(() => plane.stop());
  const { cache, proxy, set, until, signal } = await watched(t, plane);
  const [data, backup] = [join(plane.folder, "etcd"), join(plane.folder, "backup")];
  await set("a", "backed up");
  await plane.restart("etcd", async () => cpSync(data, backup, { recursive: true }));
  await cache.start(signal);
  for (let write = 1; write <= 200; write++) await set("a", `lost ${write}`);
  await set("b", "lost");
  await until({ a: "lost 200", b: "lost" });

  const reconnect = proxy.cutOff();
  await plane.restart("apiServer", async () => {
    await plane.etcd.kill();
    rmSync(data, { recursive: true });
    cpSync(backup, data, { recursive: true });
    plane.etcd.start();
  });
  reconnect();
  await until({ a: "backed up" });
  await set("a", "written since");
  await until({ a: "written since" });
});

test("a list of many pages is taken in whole and in order, and one that breaks off changes nothing", async (t) => {
  const scope = { namespace, labelSelector: "cached", pageSize: 2 };
  const { cache, proxy, changes, set, remove } = await watched(t, await installedPlane(t), { scope });
  const names = ["a", "b", "c", "d", "e"];
  for (const name of names) await set(name, name);
  await cache.refresh();
  expect(changes).toEqual(names);
  expect(proxy.requests.filter(({ path }) => path.includes("continue="))).toHaveLength(2);

  await set("a", "changed");
  await remove("e");
  proxy.intercept(({ path }) => (path.includes("continue=") ? { status: 410 } : undefined));
  await expect(cache.refresh()).rejects.toMatchObject({ status: { code: 410 } });
  expect(changes).toEqual(names);
});
