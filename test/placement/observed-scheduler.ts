import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Pod } from "../../shared/kube/objects.ts";
import { binary } from "../rig/binaries.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { Daemon } from "../rig/daemon.ts";

type Victims = Record<string, { Pods: { UID: string }[] }>;

interface ExtenderCall {
  Pod: Pod;
  NodeNames?: string[];
  NodeNameToMetaVictims?: Victims;
}

/**
 * The real kube-scheduler, with an extender that notes what it found for each pod and then refuses it.
 * So no pod is bound and none is evicted, and any number can be asked about one cluster.
 */
export class ObservedScheduler {
  /** By a pod's UID, the nodes that passed every filter. It has no entry if none did. */
  readonly passing = new Map<string, string[]>();
  /** By a pod's UID, the nodes where it could preempt, each with its victims. */
  readonly candidates = new Map<string, Victims>();
  /** The names of the pods that may really preempt. */
  readonly unleashed = new Set<string>();
  readonly #server: Server = createServer(async (request, reply) => {
    reply.end(JSON.stringify(this.#answer((await json(request)) as ExtenderCall)));
  });
  #daemon: Daemon | undefined;

  /** A scheduler that has just started has seen everything that was written before. */
  async start(plane: ControlPlane): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const urlPrefix = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const config = {
      apiVersion: "kubescheduler.config.k8s.io/v1",
      kind: "KubeSchedulerConfiguration",
      clientConnection: { kubeconfig: plane.kubeconfig, qps: 1000, burst: 2000 },
      leaderElection: { leaderElect: false },
      extenders: [
        { urlPrefix, filterVerb: "filter", preemptVerb: "preempt", nodeCacheCapable: true, httpTimeout: "60s" },
      ],
    };
    const path = join(plane.folder, "observed-scheduler.json");
    writeFileSync(path, JSON.stringify(config));
    const command = [await binary("kube-scheduler", plane.minor), `--config=${path}`, "--secure-port=0"];
    this.#daemon = new Daemon("kube-scheduler", command, { GOGC: "300" }).start();
  }

  async stop(): Promise<void> {
    await this.#daemon?.kill();
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #answer({ Pod: { metadata }, NodeNames, NodeNameToMetaVictims = {} }: ExtenderCall): object {
    if (NodeNames) {
      this.passing.set(metadata.uid, NodeNames);
      return { NodeNames: [] };
    }
    this.candidates.set(metadata.uid, NodeNameToMetaVictims);
    return { NodeNameToMetaVictims: this.unleashed.delete(metadata.name) ? NodeNameToMetaVictims : {} };
  }
}
