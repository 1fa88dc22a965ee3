import { tolerates } from "../../kube/selectors.ts";
import type { PodInfo } from "../cluster/pod.ts";
import { CORDON_TAINT } from "../cluster/pod-traits.ts";
import type { HostPort } from "../cluster/shape.ts";
import type { VolumeInfo } from "../cluster/storage.ts";
import {
  copyOf,
  isPassing,
  meetsNodeRule,
  type SchedulerNode,
  seat,
  shortageOn,
  toleratesHost,
  unseat,
} from "./host.ts";
import { Neighbours } from "./neighbours.ts";
import type { NodeSample } from "./node-sample.ts";
import type { Room } from "./room.ts";
import { exhaustedDriver, reaches, volumesOf } from "./volumes.ts";

/** What keeps a pod off a node whatever runs there. */
export type Bar = "Selector" | "Volume" | "Taint" | "Size";
/** What keeps a pod off a node because of where other pods run. */
export type Clash = "ExclusiveClaim" | "HostPort" | "AntiAffinity" | "Affinity" | "Spread";

/** The scheduler's filters, made ready for one pod. They hold until the room changes. */
export class Filters {
  readonly pod: PodInfo;
  readonly room: Room;
  /** The index's nodes that its own and its volumes' node affinity leave. */
  readonly pool: NodeSample;
  /** Those of them that other pods' places do not plainly rule out. */
  readonly contenders: readonly SchedulerNode[];
  readonly neighbours: Neighbours;
  readonly volumes: readonly VolumeInfo[];
  readonly #exclusiveClaims: readonly string[];
  /** The waiting pods for which the scheduler keeps room against this one. */
  readonly #nominees: readonly PodInfo[];
  readonly #shunsCordons: boolean;
  #claimUsers: number;

  constructor(pod: PodInfo, room: Room, shunsCordons = false) {
    const { index } = room;
    const { claims = [], nodeRule, priority } = pod.shape;
    this.pod = pod;
    this.room = room;
    this.#shunsCordons = shunsCordons;
    this.volumes = volumesOf(index, pod);
    this.pool = this.volumes.reduce((pool, volume) => pool.meeting(volume.nodeRule), index.pool.meeting(nodeRule));
    this.neighbours = new Neighbours(pod, room);
    this.contenders = this.neighbours.narrow(this.pool);
    this.#exclusiveClaims = claims.filter((claim) => index.claims.get(`${pod.namespace}/${claim}`)?.exclusive);
    this.#claimUsers = new Set(this.#exclusiveClaims.flatMap((claim) => room.mounting(pod.namespace, claim))).size;
    this.#nominees = room.nominated().filter(({ uid, shape }) => shape.priority >= priority && uid !== pod.uid);
  }

  /** For a node of the pool. */
  passes(host: SchedulerNode): boolean {
    return (
      !shortageOn(host, host.used, this.pod.shape.requests) &&
      this.admits(host) &&
      !this.clashOn(host) &&
      !this.lackOn(host)
    );
  }

  /** For a node of the pool: whether the filters pass that no preemption can change. */
  admits(host: SchedulerNode): boolean {
    if (this.#shunsCordons && host.taints.some(({ key }) => key === CORDON_TAINT.key)) return false;
    return toleratesHost(this.pod.shape.tolerations, host) && this.volumes.every((volume) => reaches(volume, host));
  }

  /** Why the node could not run it even if it were empty, well and uncordoned. */
  barOn(host: SchedulerNode): Bar | undefined {
    const { nodeRule, tolerations, requests } = this.pod.shape;
    if (!meetsNodeRule(nodeRule, host)) return "Selector";
    if (!this.volumes.every((volume) => reaches(volume, host))) return "Volume";
    if (host.taints.some((taint) => !tolerates(tolerations, taint) && !isPassing(taint))) return "Taint";
    return shortageOn(host, {}, requests) ? "Size" : undefined;
  }

  clashOn(host: SchedulerNode): Clash | undefined {
    // A nominee may yet go elsewhere, so the pod must do both with it and without it.
    return this.#clashOn(host) ?? this.#withNominees(host, (crowded) => this.#clashOn(crowded));
  }

  /** The resource, or the CSI driver, of which the node has too little left. */
  lackOn(host: SchedulerNode): string | undefined {
    return this.#lackOn(host) ?? this.#withNominees(host, (crowded) => this.#lackOn(crowded));
  }

  /** Puts a pod on a copy of a node, or takes it off. Undo that before asking about any other node. */
  shift(other: PodInfo, copy: SchedulerNode, change: 1 | -1): void {
    (change > 0 ? seat : unseat)(copy, other);
    this.neighbours.shift(other, copy, change, true);
    if (this.#sharesClaim(other)) this.#claimUsers += change;
  }

  #clashOn(host: SchedulerNode): Clash | undefined {
    const { hostPorts } = this.pod.shape;
    if (this.#claimUsers > 0) return "ExclusiveClaim";
    if (hostPorts && host.pods.some(({ shape }) => shape.hostPorts?.some((port) => isTaken(port, hostPorts))))
      return "HostPort";
    return this.neighbours.clashOn(host);
  }

  #lackOn(host: SchedulerNode): string | undefined {
    const shortage = shortageOn(host, host.used, this.pod.shape.requests);
    return shortage ?? (this.volumes.length > 0 ? exhaustedDriver(this.room.index, this.volumes, host) : undefined);
  }

  #withNominees<T>(host: SchedulerNode, ask: (crowded: SchedulerNode) => T | undefined): T | undefined {
    if (this.#nominees.length === 0) return undefined;
    const nominees = this.#nominees.filter(({ shape }) => shape.nominatedNode === host.name);
    if (nominees.length === 0) return undefined;
    const crowded = copyOf(host);
    for (const nominee of nominees) this.shift(nominee, crowded, 1);
    const answer = ask(crowded);
    for (const nominee of nominees) this.shift(nominee, crowded, -1);
    return answer;
  }

  #sharesClaim({ namespace, shape }: PodInfo): boolean {
    return namespace === this.pod.namespace && this.#exclusiveClaims.some((claim) => shape.claims?.includes(claim));
  }
}

function isTaken({ port, protocol, address }: HostPort, wanted: readonly HostPort[]): boolean {
  return wanted.some(
    (other) =>
      other.port === port && other.protocol === protocol && (!address || !other.address || address === other.address),
  );
}
