import type { V1DaemonSet, V1Deployment, V1PodSpec } from "@kubernetes/client-node";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import { controllerOf } from "../../shared/kube/objects.ts";
import { Nodes, Pods } from "../../shared/kube/resources.ts";
import { CHART, helm, IMAGE_VALUES, renderChart } from "../rig/helm.ts";
import { installedPlane } from "../rig/simulate.ts";
import { kubernetesMinor, OLDEST } from "../rig/versions.ts";

const EVERYTHING = {
  image: { repository: "registry.example.com/rota", digest: `sha256:${"0".repeat(64)}`, pullSecrets: ["registry"] },
  maxUnavailable: 0,
  allowReaping: true,
  hooks: { "check-raid": "#!/bin/sh\nexit 0\n" },
  agent: {
    fluoCompat: true,
    podLabels: { team: "platform" },
    extraEnv: [{ name: "TZ", value: "UTC" }],
    pools: {
      coreos: { sources: ["none"], fleetLock: { enabled: true }, fluoCompat: false },
      ubuntu: { sources: ["sentinel"], rebootMethod: "command", rebootCommand: "/etc/rota/hooks/reboot --now" },
    },
  },
  gates: { secrets: ["prometheus"], resources: [{ apiGroups: ["ceph.rook.io"], resources: ["cephclusters"] }] },
  notifications: { slack: { secretName: "slack" } },
};

async function podSpec(name: string, values?: object): Promise<V1PodSpec> {
  const workload = (await renderChart(values)).find(
    (one) => one.metadata.name === name && one.apiVersion === "apps/v1",
  );
  return (workload as V1DaemonSet | V1Deployment).spec?.template.spec as V1PodSpec;
}

const hostPaths = ({ volumes = [] }: V1PodSpec) => volumes.flatMap(({ hostPath }) => hostPath?.path ?? []).sort();

test("the chart passes helm lint, and has the package's version", async () => {
  expect(await helm(["lint", "--strict", "--kube-version=1.30.0", CHART], IMAGE_VALUES)).toContain("0 chart(s) failed");
  const chart = await helm(["show", "chart", CHART]);
  expect(chart).toContain(`\nversion: ${manifest.version}`);
  expect(chart).toContain(`appVersion: ${manifest.version}`);
});

test.for([
  [{ image: {} }, /Set image.repository/],
  [{ allowReapng: true }, /allowReapng/],
  [{ agent: { sources: ["apt"] } }, /sources/],
  [{ agent: { pools: { coreos: { fleetlock: true } } } }, /fleetlock/],
  [{ agent: { rebootMethod: "command" } }, /set agent.rebootCommand/],
  [{ maxUnavailable: "ten" }, /maxUnavailable/],
  [{ hooks: { a: "" }, hooksConfigMap: "mine" }, /not both/],
] as const)("the values %j are refused", async ([values, message]) => {
  await expect(renderChart(values)).rejects.toMatchObject({ stderr: expect.stringMatching(message) });
});

test("each mode mounts only the host paths that it reads, and only FleetLock is on the host's network", async () => {
  const plain = await podSpec("rota-agent");
  const coreos = await podSpec("rota-agent-coreos", EVERYTHING);
  const auto = await podSpec("rota-agent", { agent: { sources: ["auto"] } });
  const flatcar = ["/etc/flatcar", "/etc/os-release", "/etc/systemd/system"];
  const prefs = ["", "/full-response", "/previous-version"].map((file) => `/var/lib/update_engine/prefs${file}`);
  const zincati = ["/etc/machine-id", "/etc/os-release", "/etc/systemd/system", "/etc/zincati/config.d"];

  expect(hostPaths(plain)).toEqual([...flatcar, "/run/dbus", "/run/update-engine", "/usr/share", ...prefs]);
  expect(hostPaths(auto)).toEqual([...flatcar, "/etc/zincati/config.d", "/run", "/usr/lib", "/usr/share", ...prefs]);
  expect(hostPaths(coreos)).toEqual([...zincati, "/run/dbus", "/run/zincati/config.d", "/usr/lib"]);
  // The agent could not enter that folder, so its files must not be reached through it.
  expect(plain.containers[0]?.volumeMounts?.map(({ mountPath }) => mountPath)).not.toContain(`/host${prefs[0]}`);
  expect([plain.hostNetwork, auto.hostNetwork, coreos.hostNetwork]).toEqual([undefined, undefined, true]);
  expect(coreos.containers[0]?.args).not.toContain("--fluo-compat");
  for (const { containers, hostPID, volumes } of [plain, auto, coreos]) {
    expect(hostPID).toBeUndefined();
    expect(containers[0]?.volumeMounts?.filter(({ readOnly }) => !readOnly)).toEqual([
      { name: "compile-cache", mountPath: "/var/cache/rota" },
    ]);
    expect(volumes).toContainEqual({ name: "compile-cache", emptyDir: {} });
    expect(containers[0]?.securityContext).toEqual({
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    });
  }
});

test("the coordinator gets its cap, even of 0, and its URLs from Secrets", async () => {
  const { containers, securityContext } = await podSpec("rota-coordinator", EVERYTHING);
  expect(securityContext?.runAsNonRoot).toBe(true);
  expect(containers[0]?.args).toContain("--max-unavailable=0");
  expect(containers[0]?.env).toEqual([
    { name: "ROTA_SLACK_URL", valueFrom: { secretKeyRef: { name: "slack", key: "url" } } },
  ]);
  const deployment = (await renderChart()).find(({ kind }) => kind === "Deployment") as V1Deployment;
  expect(deployment.spec?.template.metadata?.labels).toEqual(COORDINATOR_LABELS);
});

test("with every option on, the API server accepts the chart, and each node of a mixed fleet gets one agent", async (t) => {
  const plane = await installedPlane(t);
  const items = await renderChart(EVERYTHING);
  await plane.kubectl(
    ["apply", "--validate=strict", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  const stored = await plane.kubectl(["get", "daemonset/rota-agent-ubuntu", "-n", "rota-system", "-o", "json"]);
  const { volumeMounts } = JSON.parse(stored).spec.template.spec.containers[0];
  const recursive = kubernetesMinor() === OLDEST ? {} : { recursiveReadOnly: "IfPossible" };
  expect(volumeMounts).toContainEqual({ name: "sentinel", mountPath: "/host/run", readOnly: true, ...recursive });
  for (const pool of ["coreos", "ubuntu", "unknown"]) {
    await plane.api.create(Nodes, { metadata: { name: pool, labels: { "rota.dev/pool": pool } } });
  }
  await plane.api.create(Nodes, { metadata: { name: "plain" } });
  await plane.api.create(Nodes, { metadata: { name: "windows", labels: { "kubernetes.io/os": "windows" } } });

  const agents = async () => {
    const pods = await plane.api.list(Pods, { labelSelector: "app.kubernetes.io/component=agent" });
    // These nodes have no kubelet, so the pods stay unscheduled, each pinned to its node's name.
    const pinnedTo = (pod: object) =>
      JSON.stringify(pod).match(/"metadata.name","operator":"In","values":\["(\w+)/)?.[1];
    return pods.map((pod) => `${pinnedTo(pod)}: ${controllerOf(pod)?.name}`).sort();
  };
  await expect
    .poll(agents)
    .toEqual(["coreos: rota-agent-coreos", "plain: rota-agent", "ubuntu: rota-agent-ubuntu", "unknown: rota-agent"]);
});
