/** The applications that must not notice. Neither has a PDB. */
import { deployment, type Manifest, statefulSet } from "../rig/workloads.ts";
import { APPS_IMAGE } from "./images.ts";

export const WEB_URL = "http://10.96.1.1:8080";
export const ETCD_URL = "http://10.96.1.2:2379";
const LINGER_SECONDS = 5;
/** Emulated processors are slow. */
const PROBE_TIMES = { periodSeconds: 10, timeoutSeconds: 30 };

/** In place of cluster DNS, each member has a Service with a fixed address. */
export function memberAddress(member: number | string): string {
  return `10.96.2.1${member}`;
}

export function web(): Manifest[] {
  const server = [
    'require("node:http").createServer((_, reply) => reply.end(process.env.HOSTNAME)).listen(8080)',
    `process.on("SIGTERM", () => setTimeout(() => process.exit(), ${LINGER_SECONDS * 1000}))`,
  ].join(";");
  const readinessProbe = { httpGet: { port: 8080 }, ...PROBE_TIMES };
  const containers = [{ name: "main", image: APPS_IMAGE, command: ["node", "-e", server], readinessProbe }];
  return [
    deployment("web", { spec: { containers } }),
    service("web", new URL(WEB_URL).hostname, { selector: { app: "web" }, ports: [{ port: 8080 }] }),
  ];
}

/** One member on the local disk of each node. */
export function etcd(nodes: string[]): Manifest[] {
  const peers = nodes.map((_, member) => `etcd-${member}=http://${memberAddress(member)}:2380`);
  const own = memberAddress("$(MEMBER)");
  const container = {
    name: "main",
    image: APPS_IMAGE,
    command: [
      ...["etcd", "--name=etcd-$(MEMBER)", "--data-dir=/data/etcd", `--initial-cluster=${peers.join(",")}`],
      ...["--listen-peer-urls=http://0.0.0.0:2380", `--initial-advertise-peer-urls=http://${own}:2380`],
      ...["--listen-client-urls=http://0.0.0.0:2379", `--advertise-client-urls=http://${own}:2379`],
      ...["--heartbeat-interval=500", "--election-timeout=5000", "--pre-vote"],
    ],
    env: [
      { name: "MEMBER", valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } } },
    ],
    volumeMounts: [{ name: "data", mountPath: "/data" }],
    readinessProbe: { httpGet: { port: 2379, path: "/health" }, ...PROBE_TIMES },
  };
  const client = { name: "client", port: 2379 };
  return [
    ...statefulSet("etcd", { localDisks: nodes, spec: { containers: [container] } }).map(leftToTheBinder),
    service("etcd", new URL(ETCD_URL).hostname, { selector: { app: "etcd" }, ports: [client] }),
    ...nodes.map((_, member) =>
      service(`etcd-${member}`, memberAddress(member), {
        selector: { "statefulset.kubernetes.io/pod-name": `etcd-${member}` },
        ports: [client, { name: "peer", port: 2380 }],
        publishNotReadyAddresses: true,
      }),
    ),
  ];
}

/** The rig only marks a claim as bound, and a real kubelet wants it really bound. */
function leftToTheBinder(manifest: Manifest): Manifest {
  return { ...manifest, metadata: { ...manifest.metadata, annotations: undefined } };
}

function service(name: string, clusterIP: string, spec: object): Manifest {
  return { apiVersion: "v1", kind: "Service", metadata: { name, namespace: "default" }, spec: { clusterIP, ...spec } };
}
