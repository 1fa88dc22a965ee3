import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { DEFAULT_NAMESPACE, PHASE } from "../../shared/api/names.ts";
import { conditionOf, isReady, type Pod } from "../../shared/kube/objects.ts";
import { Cluster } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { renderChart } from "../rig/helm.ts";
import { install } from "../rig/install.ts";
import { until } from "../rig/wait.ts";
import { daemonSet, deployment } from "../rig/workloads.ts";
import { Guest, NODE } from "./guest.ts";
import { PAUSE_IMAGE } from "./images.ts";

const guest = new Guest();
let plane: ControlPlane;
let cluster: Cluster;

const status = () => cluster.status(NODE);
const node = () => cluster.node(NODE)?.status;
const podsOf = (name: string): Pod[] =>
  cluster.mirror.podsOn(NODE).filter(({ metadata }) => metadata.name.startsWith(name));
const readyPods = (name: string) => podsOf(name).filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);

function eventually<T>(what: string, probe: () => T | Promise<T>) {
  const checked = () => {
    guest.qemu.assertAlive();
    return probe();
  };
  return until(what, checked, { timeout: 1_200_000, interval: 250 });
}

/** Prints each change of what the real kubelet and the agent report, which is what the simulated kubelet must match. */
function narrate(): void {
  const told = new Map<string, string>();
  const start = Date.now();
  const tell = (subject: string, ...facts: unknown[]) => {
    const line = facts.filter(Boolean).join(" ");
    if (told.get(subject) !== line) console.log(`${((Date.now() - start) / 1000).toFixed(0)} s  ${subject}: ${line}`);
    told.set(subject, line);
  };
  cluster.mirror.onChange(() => {
    tell("node", `Ready=${conditionOf(node(), "Ready")?.status}`, node()?.nodeInfo?.bootID?.slice(0, 8));
    tell("rota", status().phase, status().waitingFor, status().turn?.detail);
    for (const pod of cluster.mirror.podsOn(NODE)) {
      const container = pod.status?.containerStatuses?.[0];
      const facts = [pod.status?.phase, Object.keys(container?.state ?? {})[0], isReady(pod) && "Ready"];
      const stopping = pod.metadata.deletionTimestamp && "Terminating";
      tell(pod.metadata.name, ...facts, `restarts=${container?.restartCount ?? 0}`, stopping);
    }
  });
}

beforeAll(async () => {
  plane = await ControlPlane.start();
  await install(plane);
  cluster = await Cluster.on(plane);
  // One emulated processor has enough to do without a standby.
  await cluster.kubectl("scale", "deployment/rota-coordinator", "--replicas=1", "--namespace", DEFAULT_NAMESPACE);
  // A full controller-manager would publish this.
  const ca = ["configmap", "kube-root-ca.crt", `--from-file=ca.crt=${plane.caFile}`];
  await cluster.kubectl("create", ...ca, "--namespace", DEFAULT_NAMESPACE);
  const spec = { containers: [{ name: "main", image: PAUSE_IMAGE }] };
  await cluster.create(deployment("web", { spec }), daemonSet("logs", { spec }));
  await cluster.setPolicy({ soak: { minDuration: "20s" } });
  narrate();
  await guest.boot(plane);
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    const logs = "journalctl -n 60 --no-pager; tail -n 40 /var/log/pods/rota-system*/*/*.log";
    console.log(guest.qemu.tail(), JSON.stringify(status()), await guest.run(logs).catch(String));
    console.log(await cluster.kubectl("get", "events", "--all-namespaces"));
  }),
);

afterAll(async () => {
  await guest.stop();
  await cluster?.close();
  await plane?.stop();
});

test("the image runs from the shipped manifests, with no capabilities", async () => {
  await eventually("the pods are Ready", () => ["web", "logs", "rota-agent"].every((name) => readyPods(name).length));
  await eventually("the coordinator is Ready", () => readyPods("rota-coordinator").length);
  await eventually(
    "the agent has read update_engine",
    () => cluster.condition(NODE, "RebootRequired")?.status === "False",
  );
  expect(status().host).toMatchObject({ os: "debian", version: "12", bootId: await guest.bootId() });

  for (const [role, uid] of Object.entries({ agent: 0, coordinator: 65532 })) {
    const file = `$(dirname $(grep -laP 'rota[.]js\\x00${role}' /proc/[0-9]*/cmdline | head -1))/status`;
    const kernelView = await guest.run(`cat ${file}`);
    expect(kernelView).toContain(`Uid:\t${uid}\t`);
    expect(kernelView).toMatch(/CapBnd:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2/s);
    console.log(`${role}: ${kernelView.match(/^(VmRSS|RssAnon):.*/gm)?.join(", ")}`);
  }
});

test("a block inhibitor in the real logind keeps the node waiting, undrained", async () => {
  await guest.run("systemd-run --unit=backup systemd-inhibit --what=shutdown --who=backup --why=test sleep infinity");
  await eventually("the lock is held", async () => (await guest.run("systemd-inhibit --list")).includes("backup"));
  await guest.run("systemctl kill --signal=USR2 update-engine");

  const reason = await eventually("the node waits", () => cluster.why(NODE).find(({ code }) => code === "Inhibited"));
  expect(reason.message).toContain("backup");
  expect(status().need?.targetVersion).toBe("12.1");
  expect(cluster.isCordoned(NODE)).toBe(false);
});

test("the node drains, really reboots, soaks and frees its slot", async () => {
  const oldBoot = await guest.bootId();
  const moments = cluster.record(() => ({
    phase: status().phase,
    cordoned: cluster.isCordoned(NODE),
    evictable: podsOf("web").length + podsOf("rota-coordinator").length,
    holders: cluster.slotHolders(),
  }));
  await guest.run("systemctl stop backup");
  const turn = await eventually("the turn ends", () =>
    status().history?.find(({ outcome }) => outcome === "Completed"),
  );

  const newBoot = await guest.bootId();
  expect(newBoot).not.toBe(oldBoot);
  expect([node()?.nodeInfo?.bootID, status().host?.bootId]).toEqual([newBoot, newBoot]);
  expect(await guest.run("journalctl --list-boots --quiet | wc -l")).toBe("2");
  expect(turn).toMatchObject({ fromVersion: "12", toVersion: "12.1" });
  expect(moments.findLast(({ phase }) => phase === "Rebooting")).toMatchObject({ cordoned: true, evictable: 0 });
  expect(moments.find(({ phase }) => phase === "Soaking")?.holders).toEqual([NODE]);
  const soakStart = turn.timeline.find(({ phase }) => phase === "Soaking")?.at ?? "";
  expect(Date.parse(turn.endedAt) - Date.parse(soakStart)).toBeGreaterThanOrEqual(20_000);
  expect([readyPods("web").length, readyPods("logs").length]).toEqual([1, 1]);
  await expect.poll(() => cluster.slotHolders()).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  console.log(await cluster.kubectl("get", "nodereboots,leases", "--namespace", DEFAULT_NAMESPACE, "-L", PHASE));
});

test("the chart's sentinel and FleetLock modes see the real host", async () => {
  await cluster.setPolicy({ maxUnavailable: 0 });
  const startedAt = status().host?.agentStartedAt;
  const chart = await renderChart({ agent: { sources: ["sentinel"], fleetLock: { enabled: true } } });
  await plane.kubectl(["apply", "-f", "-"], JSON.stringify(chart.find(({ kind }) => kind === "DaemonSet")));
  await eventually("the new agent reports", () => status().host?.agentStartedAt !== startedAt);

  await guest.run("touch /run/reboot-required");
  await eventually("the sentinel is noticed", () => status().need?.sources.includes("sentinel"));

  // Zincati's id for the guest's /etc/machine-id.
  const body = JSON.stringify({ client_params: { id: "978a225b3d7b40e9acd7ce9b62f68444", group: "default" } });
  const answer = await guest.run(`curl -s -H 'fleet-lock-protocol: true' -d '${body}' 127.0.0.1:8080/v1/pre-reboot`);
  expect(Object.keys(JSON.parse(answer))).toEqual(["kind", "value"]);
  await eventually("the request is noticed", () => status().need?.sources.includes("fleetlock"));
});
