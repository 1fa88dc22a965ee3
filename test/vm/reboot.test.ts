import pLimit from "p-limit";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { DEFAULT_NAMESPACE, PHASE } from "../../shared/api/names.ts";
import { isReady, type Pod } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { Cluster } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { CHART, helm, IMAGE_VALUES } from "../rig/helm.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { until } from "../rig/wait.ts";
import { etcd, web } from "./apps.ts";
import { useApplications } from "./clients.ts";
import { writeDisk } from "./disk.ts";
import { Guest } from "./guest.ts";
import { narrate } from "./narrate.ts";
import { startNetwork } from "./network.ts";

const first = new Guest(1);
const guests = [first, new Guest(2), new Guest(3)];
const names = guests.map(({ name }) => name);
const SOAK_SECONDS = 20;
/** Wide enough to take a majority of etcd. */
const WIDTH = 2;
const PATIENCE = { timeout: 1_800_000, interval: 500 };
let plane: ControlPlane;
let cluster: Cluster;

const status = () => cluster.status(first.name);
const bootIdOf = (name: string) => cluster.node(name)?.status?.nodeInfo?.bootID;
const podsOf = (prefix: string, nodes = names): Pod[] =>
  nodes.flatMap((node) => cluster.mirror.podsOn(node)).filter(({ metadata }) => metadata.name.startsWith(prefix));
const readyPods = (prefix: string) => podsOf(prefix).filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
const eventually = <T>(what: string, probe: () => T | Promise<T>) => cluster.until(what, probe, PATIENCE);

function untilFullStrength() {
  const wanted = Object.entries({ web: 1, etcd: 3, "rota-agent": 3, "rota-coordinator": 2 });
  return eventually("every pod is Ready", () => wanted.every(([prefix, count]) => readyPods(prefix).length === count));
}

function installChart(values: object = {}) {
  return helm(["upgrade", "--install", "rota", CHART, "--create-namespace", "--kubeconfig", plane.kubeconfig], {
    ...IMAGE_VALUES,
    ...values,
  });
}

/** Once every guest takes pods, or all of them would crowd onto the first. */
async function installOnGuests() {
  const disk = await writeDisk(plane.folder, plane);
  for (const guest of guests) await guest.boot(disk);
  const takePods = async () => (await plane.api.list(Nodes)).filter((node) => isReady(node) && !node.spec?.taints);
  await until("the guests have joined", async () => (await takePods()).length === guests.length, PATIENCE);
  await installChart();
  await untilAdmissionIsCurrent(plane);
  // A full controller-manager would publish this.
  const ca = ["configmap", "kube-root-ca.crt", `--from-file=ca.crt=${plane.caFile}`];
  await plane.kubectl(["create", ...ca, "--namespace", DEFAULT_NAMESPACE]);
  return Cluster.on(plane);
}

beforeAll(async () => {
  const controllerManager = ["--controllers=endpointslice,persistentvolume-binder"];
  plane = await ControlPlane.start({ flags: { controllerManager } });
  plane.daemons.push(...guests.map(({ qemu }) => qemu));
  await startNetwork(
    plane,
    guests.map(({ number }) => number),
  );
  cluster = await installOnGuests();
  await cluster.create(...web(), ...etcd(names));
  await cluster.setPolicy({ soak: { minDuration: `${SOAK_SECONDS}s` } });
  narrate(cluster);
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    const logs = "journalctl -n 60 --no-pager; tail -n 40 /var/log/pods/*/*/*.log";
    for (const guest of guests) {
      console.log(guest.qemu.tail(), JSON.stringify(cluster.status(guest.name)), await guest.run(logs).catch(String));
    }
    console.log(await cluster.kubectl("get", "events", "--all-namespaces"));
  }),
);

afterAll(async () => {
  await cluster?.close();
  await plane?.stop();
});

test("the image runs from the shipped chart, with no capabilities", async () => {
  await untilFullStrength();
  await eventually("the agents have read update_engine", () =>
    names.every((name) => cluster.condition(name, "RebootRequired")?.status === "False"),
  );
  expect(status().host).toMatchObject({ os: "debian", version: "12", bootId: await first.bootId() });

  for (const [role, uid] of Object.entries({ agent: 0, coordinator: 65532 })) {
    const guest = guests.find(({ name }) => podsOf(`rota-${role}`, [name]).length > 0) ?? first;
    const file = `$(dirname $(grep -laP 'rota[.]js\\x00${role}' /proc/[0-9]*/cmdline | head -1))/status`;
    const kernelView = await guest.run(`cat ${file}`);
    expect(kernelView).toContain(`Uid:\t${uid}\t`);
    expect(kernelView).toMatch(/CapBnd:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2/s);
    console.log(`${role}: ${kernelView.match(/^(VmRSS|RssAnon):.*/gm)?.join(", ")}`);
  }
});

test("a block inhibitor in the real logind keeps the node waiting, undrained", async () => {
  await first.run("systemd-run --unit=backup systemd-inhibit --what=shutdown --who=backup --why=test sleep infinity");
  await eventually("the lock is held", async () => (await first.run("systemd-inhibit --list")).includes("backup"));
  await first.stageUpdate();

  const reason = await eventually("the node waits", () =>
    status().waitReasons?.find(({ code }) => code === "Inhibited"),
  );
  expect(reason.message).toContain("backup");
  expect(status().need?.targetVersion).toBe("12.1");
  expect(cluster.isCordoned(first.name)).toBe(false);
});

test("Rota really reboots every node, and the clients of etcd and of a single replica do not notice", async () => {
  const oldBoots = names.map(bootIdOf);
  const holders = cluster.record(() => cluster.slotHolders());
  const moments = names.map((name) =>
    cluster.record(() => ({
      phase: cluster.phase(name),
      cordoned: cluster.isCordoned(name),
      evictable: ["web", "etcd", "rota-coordinator"].flatMap((prefix) => podsOf(prefix, [name])).length,
    })),
  );
  const completed = (name: string) => cluster.status(name).history?.find(({ outcome }) => outcome === "Completed");

  const experience = await useApplications(guests.length, async () => {
    await first.run("systemctl stop backup");
    for (const guest of guests.slice(1)) await guest.stageUpdate();
    await eventually("every turn has ended", () => names.every(completed));
    await untilFullStrength();
  });

  console.log("Rota", experience, (await cluster.rota("history")).stdout);
  expect(experience).toMatchObject({ failedRequests: 0, lostWrites: 0, secondsWithoutQuorum: 0 });
  expect(experience.acknowledgedWrites).toBeGreaterThan(0);
  expect(Math.max(...holders.map(({ length }) => length))).toBe(1);
  for (const [i, guest] of guests.entries()) {
    const newBoot = await guest.bootId();
    expect(newBoot).not.toBe(oldBoots[i]);
    expect([bootIdOf(guest.name), cluster.status(guest.name).host?.bootId]).toEqual([newBoot, newBoot]);
    expect(await guest.run("journalctl --list-boots --quiet | wc -l")).toBe("2");
    const turn = completed(guest.name);
    expect(turn).toMatchObject({ fromVersion: "12", toVersion: "12.1" });
    expect(moments[i]?.findLast(({ phase }) => phase === "Rebooting")).toMatchObject({ cordoned: true, evictable: 0 });
    const soakStart = turn?.timeline.find(({ phase }) => phase === "Soaking")?.at ?? "";
    expect(Date.parse(turn?.endedAt ?? "") - Date.parse(soakStart)).toBeGreaterThanOrEqual(SOAK_SECONDS * 1000);
  }
  await expect.poll(() => cluster.slotHolders()).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  console.log(await cluster.kubectl("get", "nodereboots,leases", "--namespace", DEFAULT_NAMESPACE, "-L", PHASE));
});

test(`at a budget of ${WIDTH}, the same clients still do not notice (G8)`, async () => {
  const oldBoots = names.map(bootIdOf);
  const holders = cluster.record(() => cluster.slotHolders());
  const completed = (name: string) => cluster.status(name).history?.filter(({ outcome }) => outcome === "Completed");
  await cluster.setPolicy({ maxUnavailable: WIDTH, soak: { minDuration: `${SOAK_SECONDS}s` } });

  const experience = await useApplications(guests.length, async () => {
    // Requests do not ramp, so the whole budget is open from the start.
    for (const name of names) await cluster.requestReboot(name);
    await eventually("every second turn has ended", () => names.every((name) => completed(name)?.length === 2));
    await untilFullStrength();
  });

  const mostTurnsAtOnce = Math.max(...holders.map(({ length }) => length));
  console.log(`Rota, at a budget of ${WIDTH}`, { ...experience, mostTurnsAtOnce });
  expect(experience).toMatchObject({ failedRequests: 0, lostWrites: 0, secondsWithoutQuorum: 0 });
  expect(experience.acknowledgedWrites).toBeGreaterThan(0);
  expect(mostTurnsAtOnce).toBeLessThanOrEqual(WIDTH);
  for (const [i, guest] of guests.entries()) expect(await guest.bootId()).not.toBe(oldBoots[i]);
});

async function drainAndReboot(guest: Guest) {
  const oldBoot = bootIdOf(guest.name);
  await cluster.kubectl("drain", guest.name, "--ignore-daemonsets", "--timeout=10m");
  // The answer can be lost as the guest goes down. The new boot is the proof.
  await guest.run("systemctl reboot").catch(String);
  await eventually(`${guest.name} is Ready on its new boot`, () => {
    const node = cluster.node(guest.name);
    return node && bootIdOf(guest.name) !== oldBoot && isReady(node);
  });
  await cluster.kubectl("uncordon", guest.name);
}

test.for([1, WIDTH])("the same clients notice a loop of kubectl drain, %i at a time", async (width) => {
  const experience = await useApplications(guests.length, async () => {
    const limit = pLimit(width);
    await Promise.all(guests.map((guest) => limit(drainAndReboot, guest)));
    await untilFullStrength();
  });

  console.log(`The loop, ${width} at a time`, experience);
  expect(experience.failedRequests).toBeGreaterThan(0);
  if (width > 1) expect(experience.secondsWithoutQuorum).toBeGreaterThan(0);
});

test("the chart's sentinel and FleetLock modes see the real host", async () => {
  await cluster.setPolicy({ maxUnavailable: 0 });
  const oldAgents = podsOf("rota-agent").map(({ metadata }) => metadata.name);
  await installChart({ agent: { sources: ["sentinel"], fleetLock: { enabled: true } } });
  const newAgent = await eventually("a new agent is Ready", () =>
    readyPods("rota-agent").find(({ metadata }) => !oldAgents.includes(metadata.name)),
  );
  const guest = guests.find(({ name }) => name === newAgent.spec?.nodeName) ?? first;
  const sources = () => cluster.status(guest.name).need?.sources;

  await guest.run("touch /run/reboot-required");
  await eventually("the sentinel is noticed", () => sources()?.includes("sentinel"));

  // Zincati's id for the guest's /etc/machine-id.
  const body = JSON.stringify({ client_params: { id: "978a225b3d7b40e9acd7ce9b62f68444", group: "default" } });
  const answer = await guest.run(`curl -s -H 'fleet-lock-protocol: true' -d '${body}' 127.0.0.1:8080/v1/pre-reboot`);
  expect(Object.keys(JSON.parse(answer))).toEqual(["kind", "value"]);
  await eventually("the request is noticed", () => sources()?.includes("fleetlock"));
});
