import { generateKeyPairSync, randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { execa } from "execa";
import type { Api } from "../../shared/kube/api.ts";
import { type Connection, connect } from "../../shared/kube/connect.ts";
import { type BinaryName, binary, REPO_ROOT } from "./binaries.ts";
import { Daemon, isolatedEnv } from "./daemon.ts";
import { removeFolder, tempFolder } from "./janitor.ts";
import { freePort } from "./ports.ts";
import { kubernetesMinor } from "./versions.ts";
import { until } from "./wait.ts";

export interface ControlPlaneOptions {
  /** A minor, such as "1.30". Default: RIG_KUBERNETES, or else the newest. */
  kubernetes?: string;
  /** No controller-manager and no scheduler. */
  apiServerOnly?: boolean;
  /** Pack pods onto few nodes, instead of the scheduler's default of spreading them. */
  scoring?: "MostAllocated";
  /** Record every request, for `auditEvents()`. */
  audit?: boolean;
  /** Requests a second for the controller-manager and the scheduler. Default 500. */
  qps?: number;
  /** Added last, so they override the rig's own. */
  flags?: { etcd?: string[]; apiServer?: string[]; controllerManager?: string[] };
}

export interface AuditEvent {
  verb: string;
  requestURI: string;
  requestReceivedTimestamp: string;
  stageTimestamp: string;
  user: { username: string; extra?: Record<string, string[]> };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

/** Only those that a drain, a soak or an install can notice. */
const CONTROLLERS = [
  ...["deployment", "replicaset", "statefulset", "daemonset", "job", "disruption"],
  ...["garbagecollector", "podgc", "namespace", "serviceaccount", "clusterrole-aggregation"],
  ...["nodelifecycle", "taint-eviction-controller", "horizontalpodautoscaling"],
];
/** Spends memory to save the CPU that tests compete for. */
const GO_ENV = { GOGC: "300" };

/** A real etcd, kube-apiserver, controller-manager and scheduler on loopback. */
export class ControlPlane {
  readonly minor: string;
  readonly folder = tempFolder("plane");
  readonly adminToken = randomUUID();
  /** The serving certificate and the CA that signed it. */
  readonly caFile = join(this.folder, "apiserver.crt");
  readonly keyFile = join(this.folder, "apiserver.key");
  readonly daemons: Daemon[] = [];
  /** The administrator's. */
  kubeconfig = "";
  url = "";
  etcdUrl = "";
  etcd!: Daemon;
  apiServer!: Daemon;
  #connection: Connection | undefined;

  private constructor(minor: string) {
    this.minor = minor;
  }

  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const plane = new ControlPlane(kubernetesMinor(options.kubernetes));
    try {
      await plane.#startEtcd(options);
      await plane.#startApiServer(options);
      if (!options.apiServerOnly) await plane.#startControllers(options);
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  /** The administrator's client. */
  get api(): Api {
    this.#connection ??= connect({ kubeconfig: this.kubeconfig });
    return this.#connection.api;
  }

  async stop(): Promise<void> {
    this.#connection?.close();
    await Promise.all(this.daemons.map((daemon) => daemon.kill()));
    await removeFolder(this.folder);
  }

  /** Kills etcd or the API server, runs `meanwhile`, and returns once the API server is ready again. */
  async restart(part: "etcd" | "apiServer", meanwhile?: () => Promise<unknown>): Promise<void> {
    await this[part].kill();
    await meanwhile?.();
    this[part].start();
    await this.#untilReady();
  }

  /** Runs kubectl as the administrator, in the repository's root, and returns its output. Rejects if it fails. */
  async kubectl(args: string[], input = ""): Promise<string> {
    const flags = ["--kubeconfig", this.kubeconfig, "--cache-dir", join(this.folder, "kubectl-cache")];
    const options = { input, cwd: REPO_ROOT, env: isolatedEnv(), extendEnv: false };
    return (await execa(await binary("kubectl", this.minor), [...flags, ...args], options)).stdout;
  }

  /** Returns the file's path. */
  writeKubeconfig(name: string, user: { token: string } | { tokenFile: string }, server = this.url): string {
    return this.#write(`${name}.kubeconfig`, {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "rig", cluster: { server, "certificate-authority": this.caFile } }],
      users: [{ name, user }],
      contexts: [{ name: "rig", context: { cluster: "rig", user: name } }],
      "current-context": "rig",
    });
  }

  /** One event for each request so far, watches included. Needs the `audit` option. */
  auditEvents(): AuditEvent[] {
    const lines = readFileSync(join(this.folder, "audit.log"), "utf8").split("\n").slice(0, -1);
    return lines
      .map((line): AuditEvent & { stage: string } => JSON.parse(line))
      .filter(({ verb, stage }) => stage === (verb === "watch" ? "ResponseStarted" : "ResponseComplete"));
  }

  async #startEtcd({ flags }: ControlPlaneOptions): Promise<void> {
    this.etcdUrl = `http://127.0.0.1:${await freePort()}`;
    const peerUrl = `http://127.0.0.1:${await freePort()}`;
    this.etcd = await this.#run("etcd", [
      `--data-dir=${join(this.folder, "etcd")}`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      "--unsafe-no-fsync",
      "--logger=zap",
      "--log-level=error",
      ...(flags?.etcd ?? []),
    ]);
  }

  async #startApiServer({ audit, flags }: ControlPlaneOptions): Promise<void> {
    const port = await freePort();
    this.url = `https://127.0.0.1:${port}`;
    this.kubeconfig = this.writeKubeconfig("admin", { token: this.adminToken });
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const signingKey = this.#write("tokens.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
    const auditPolicy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "Metadata" }] };
    const auditFlags = (): string[] => [
      `--audit-policy-file=${this.#write("audit.json", { ...auditPolicy, omitStages: ["RequestReceived"] })}`,
      `--audit-log-path=${join(this.folder, "audit.log")}`,
    ];
    this.apiServer = await this.#run("kube-apiserver", [
      `--etcd-servers=${this.etcdUrl}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      `--secure-port=${port}`,
      `--cert-dir=${this.folder}`,
      `--token-auth-file=${this.#write("tokens.csv", `${this.adminToken},admin,admin,system:masters\n`)}`,
      "--authorization-mode=RBAC",
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      "--service-account-issuer=https://kubernetes.default.svc",
      "--service-cluster-ip-range=10.96.0.0/16",
      "--endpoint-reconciler-type=none",
      "--allow-privileged",
      // Its finalizers would wait for controllers that the rig does not run.
      "--disable-admission-plugins=StorageObjectInUseProtection",
      "--enable-priority-and-fairness=false",
      "--profiling=false",
      // With etcd 3.4, a watch that names no resourceVersion otherwise gets "Too large resource version".
      "--feature-gates=WatchList=false",
      ...(audit ? auditFlags() : []),
      ...(flags?.apiServer ?? []),
    ]);
    await this.#untilReady();
  }

  async #startControllers({ qps = 500, scoring, flags }: ControlPlaneOptions): Promise<void> {
    await this.#run("kube-controller-manager", [
      `--kubeconfig=${this.kubeconfig}`,
      `--controllers=${CONTROLLERS.join(",")}`,
      `--kube-api-qps=${qps}`,
      `--kube-api-burst=${qps * 2}`,
      "--leader-elect=false",
      "--secure-port=0",
      ...(flags?.controllerManager ?? []),
    ]);
    const packing = [{ name: "NodeResourcesFit", args: { scoringStrategy: { type: scoring } } }];
    const config = this.#write("scheduler.json", {
      apiVersion: "kubescheduler.config.k8s.io/v1",
      kind: "KubeSchedulerConfiguration",
      clientConnection: { kubeconfig: this.kubeconfig, qps, burst: qps * 2 },
      leaderElection: { leaderElect: false },
      podMaxBackoffSeconds: 1,
      profiles: [{ schedulerName: "default-scheduler", pluginConfig: scoring ? packing : [] }],
    });
    await this.#run("kube-scheduler", [`--config=${config}`, "--secure-port=0"]);
    // No pod is admitted until the controller-manager has made this.
    await this.#untilServed("/api/v1/namespaces/default/serviceaccounts/default");
  }

  async #untilReady(): Promise<void> {
    await this.#untilServed("/readyz");
    await this.#untilServed("/api/v1/namespaces/default");
  }

  async #untilServed(path: string): Promise<void> {
    const served = (): Promise<boolean> | false => {
      for (const daemon of this.daemons) daemon.assertAlive();
      if (!existsSync(this.caFile)) return false;
      const options = { ca: readFileSync(this.caFile), headers: { authorization: `Bearer ${this.adminToken}` } };
      return new Promise((resolve) => {
        get(this.url + path, options, (reply) => resolve(reply.resume().statusCode === 200)).on("error", () =>
          resolve(false),
        );
      });
    };
    await until(`the API server serves ${path}`, served, { interval: 100, timeout: 120_000 });
  }

  async #run(name: BinaryName, args: string[]): Promise<Daemon> {
    const daemon = new Daemon(name, [await binary(name, this.minor), ...args], GO_ENV).start();
    this.daemons.push(daemon);
    return daemon;
  }

  #write(name: string, content: string | object): string {
    const path = join(this.folder, name);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o600 });
    return path;
  }
}
