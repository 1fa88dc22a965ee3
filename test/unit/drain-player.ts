import { podHealthOf } from "../../agent/facts/pod-health.ts";
import { NO_WORKLOADS } from "../../agent/facts/workloads.ts";
import { decode, encode } from "../../agent/turn/record/codec.ts";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import { detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { deploymentInfoOf, statefulSetInfoOf, workloadKeyOf } from "../../shared/model/cluster/workload.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { deployment, replica, statefulSet } from "./app-fixtures.ts";
import { NOW, patched, pdb, turnIn } from "./drain-fixtures.ts";
import { NO_BASELINE, TurnPlayer } from "./turn-fixtures.ts";

export const infosOf = (...infos) => new Map(infos.map((info) => [workloadKeyOf(info), info]));

/** With the status for these counts of healthy, desired and expected pods. */
export const pdbOver = (app: string, spec: object, counts: [number, number, number]) =>
  pdbInfoOf(pdb({ selector: { matchLabels: { app } }, ...spec }, counts, { name: app, namespace: "default" }));

/** A drain of node "a" that carries out surges as the API server and the ReplicaSet would, and lists what it did to pods. */
export class Drain extends TurnPlayer {
  readonly log: string[] = [];
  /** Why the API server refuses to detach a pod. */
  refusal?: string;

  /** `allowed` is the grant's allowance for each workload and PDB. */
  constructor(pods, options = {}) {
    const {
      spec = {},
      apps = { web: {} },
      sets = {},
      pdbs = [],
      phase = "Draining",
      allowed = { pods: 1 },
      around,
      ...facts
    } = options;
    const infos = infosOf(
      ...Object.entries(apps).map(([name, own]) => deploymentInfoOf(deployment(name, own))),
      ...Object.entries(sets).map(([name, own]) => statefulSetInfoOf(statefulSet(name, own))),
    );
    const workloads = { ...NO_WORKLOADS, infos, pdbs: new Map([["default", pdbs]]), hasOtherNodes: true, ...around };
    super(decode({ ...turnIn(phase, spec), baseline: NO_BASELINE }), { pods, workloads, ...facts });
    const keys = [...infos.keys(), ...pdbs.map(({ key }) => `PDB ${key}`)];
    const terms = { allowances: Object.fromEntries(keys.map((key) => [tagOf(key), allowed])) };
    this.facts.slot = { ...this.facts.slot, grant: { at: iso(NOW), terms } };
  }

  get abort() {
    return encode(this.turn).abort;
  }

  /** Sets the workloads' pods on other nodes. */
  elsewhere(pods, after = 0, more = {}): this {
    return this.play(
      { workloads: { ...this.facts.workloads, pods: [...this.facts.pods, ...pods].map(podHealthOf), ...more } },
      after,
    );
  }

  restart(): this {
    this.turn = decode(encode(this.turn));
    return this.play({ detachments: new Map(), evictions: new Map() });
  }

  override carryOut(effect): void {
    const change = (verb: string, pod, next) => {
      this.log.push(`${verb} ${pod.metadata.name}`);
      this.facts.pods = this.facts.pods.flatMap((each) => (each === pod ? (next ?? []) : each));
    };
    for (const { pod, detachment } of effect.kind === "Detach" ? effect.surges : []) {
      this.facts.detachments = new Map([...this.facts.detachments, [pod.metadata.uid, { refusal: this.refusal }]]);
      const orphan = patched(patched(pod, detachPatch(detachment)), { metadata: { ownerReferences: null } });
      if (!this.refusal) change("detach", pod, orphan);
    }
    for (const pod of effect.kind === "UndoSurges" ? effect.pods : [])
      change("undo", pod, patched(pod, reattachPatch(pod)));
    for (const pod of effect.kind === "Evict" ? effect.pods : []) change("evict", pod, undefined);
  }

  /** The ReplicaSets take back the pods that have their label again. */
  adopt(): this {
    const pods = this.facts.pods.map((pod) =>
      pod.metadata.labels?.[TEMPLATE_HASH] ? replica(pod.metadata.name, "a") : pod,
    );
    return this.play({ pods });
  }
}
