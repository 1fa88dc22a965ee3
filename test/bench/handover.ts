import { DEFAULT_NAMESPACE, IGNORE, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { type Slot, slotOf } from "../../shared/api/slot.ts";
import type { Api, Scope } from "../../shared/kube/api.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { ConfigMaps, Leases, NodeReboots, Nodes, RebootPolicies, type Resource } from "../../shared/kube/resources.ts";
import { Alarm, NEVER } from "../../shared/time/alarm.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { type Benchmark, median, percentile, repeat, spreadOf, timed } from "./figure.ts";
import { HOSTED, withHostedFleet } from "./hosted-fleet.ts";

const NODES = 100;
const namespace = DEFAULT_NAMESPACE;
const clock = new SystemClock();

export const handover: Benchmark = {
  name: "handover",
  method: ({ of }) =>
    `${of(NODES, 5)} nodes reboot one at a time, and a watch times the slot from free to accepted. Then one client makes ` +
    `the same requests as often, on the quiet API server, with no logic and no admission policy between them. ${HOSTED}`,
  run: ({ of }) =>
    withHostedFleet(of(NODES, 5), {}, async ({ plane: { api }, signal, rollOut }) => {
      const times = await watchHandovers(api, signal);
      await rollOut(1);
      const bare = await bareHandovers(api, times.length, signal);
      const [slowest, slowestBare] = [percentile(times, 99), percentile(bare, 99)];
      return [
        {
          what: "Slot freed to next turn begun, p99",
          value: slowest,
          unit: "ms",
          target: 250,
          detail: spreadOf(times),
        },
        { what: "Its bare round trips, p99", value: slowestBare, unit: "ms", detail: spreadOf(bare) },
        { what: "Ratio of the p99s", value: slowest / slowestBare, unit: "×", target: 3 },
        { what: "Ratio of the medians", value: median(times) / median(bare), unit: "×", target: 3 },
      ];
    }),
};

/** Resolves to a list that gains the length of each handover from now on. */
async function watchHandovers(api: Api, signal: AbortSignal): Promise<number[]> {
  const times: number[] = [];
  let freedAt: number | undefined;
  const onChange = (next: Slot | undefined, previous: Slot | undefined): void => {
    if (next?.state === previous?.state) return;
    if (previous?.state === "Accepted") freedAt = performance.now();
    if (next?.state === "Accepted" && freedAt) times.push(performance.now() - freedAt);
  };
  const options = { resource: Leases, scope: { namespace }, project: slotOf, onChange, wake: () => undefined };
  await new Cache({ api, clock }, options).start(signal);
  return times;
}

/** The protocol's requests in its order: reserve, read again, offer, tell the node, accept. */
async function bareHandovers(api: Api, count: number, signal: AbortSignal): Promise<number[]> {
  const [{ metadata: node } = { metadata: { name: "" } }] = await api.list(Nodes);
  const { annotations } = (await api.list(Leases, { namespace })).find(slotOf)?.metadata ?? {};
  // No slot by its name, so the coordinator leaves it alone, but as large as one.
  const lease = { name: "bare", namespace };
  await api.create(Leases, { metadata: { ...lease, annotations } });
  const told = { name: "bare" };
  await api.create(NodeReboots, { metadata: told });
  const { status } = (await api.get(NodeReboots, node)) ?? {};
  await api.patch(NodeReboots, told, { status }, { subresource: "status" });

  const alarm = new Alarm(clock);
  const follow = <T extends KubeObject>(resource: Resource<T>, scope: Scope): Promise<Cache<T>> =>
    new Cache<T>({ api, clock }, { resource, scope, project: whole, wake: alarm.ring }).start(signal);
  const leases = await follow(Leases, named(lease.name, namespace));
  const reboots = await follow(NodeReboots, named(told.name));
  const write = (holderIdentity: string): Promise<unknown> => api.patch(Leases, lease, { spec: { holderIdentity } });
  const untilSeen = async (request: Promise<unknown>, isSeen: () => boolean): Promise<void> => {
    await request;
    while (!isSeen()) await alarm.wait(NEVER, signal);
  };

  return repeat(count, (index) =>
    timed(async () => {
      const id = String(index);
      await write("reserved");
      await Promise.all([api.list(Leases, { namespace }), api.list(RebootPolicies)]);
      await Promise.all([
        api.list(ConfigMaps, named(STATE_CONFIG_MAP, namespace)),
        api.table(Nodes),
        api.table(Nodes, { labelSelector: IGNORE }),
        api.get(Nodes, node),
        api.get(NodeReboots, node),
      ]);
      await write("offered");
      await untilSeen(
        api.patch(NodeReboots, told, { status: { offer: { slot: lease.name, id } } }, { subresource: "status" }),
        () => reboots.items.get(told.name)?.status?.offer?.id === id,
      );
      await api.get(Leases, lease);
      await untilSeen(write(id), () => [...leases.items.values()][0]?.spec?.holderIdentity === id);
    }),
  );
}
