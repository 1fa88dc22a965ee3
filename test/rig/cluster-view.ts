import { isDeepStrictEqual } from "node:util";
import { DEFAULT_NAMESPACE, LEADER_LEASE, PHASE } from "../../shared/api/names.ts";
import type { NodeRebootStatus, PastTurn } from "../../shared/api/node-reboot.ts";
import type { Phase, TurnPhase } from "../../shared/api/phases.ts";
import type { WaitCode, WaitReason } from "../../shared/api/reasons.ts";
import type { Api } from "../../shared/kube/api.ts";
import { conditionOf, type KubeCondition, type Node, type Pod } from "../../shared/kube/objects.ts";
import { Events } from "../../shared/kube/resources.ts";
import { holdersOf, type Machine } from "./machine.ts";
import { marksIn } from "./marks.ts";
import { Mirror } from "./mirror.ts";
import { sleep, until, type WaitOptions } from "./wait.ts";

export interface ClusterEvent {
  type: string;
  reason: string;
  message: string;
  count?: number;
}

/** What an operator could see of a simulated cluster, and ways to wait for it. Reads come from watches. */
export abstract class ClusterView {
  /** The administrator's client. */
  readonly api: Api;
  readonly mirror: Mirror;
  protected readonly machines = new Map<string, Machine>();

  constructor(api: Api) {
    this.api = api;
    this.mirror = new Mirror(api, DEFAULT_NAMESPACE);
  }

  /** Throws if a process has crashed, so that a wait fails at once and with the cause. */
  abstract assertSound(): void;

  get hosts(): Machine[] {
    return [...this.machines.values()];
  }

  host(name: string): Machine {
    const machine = this.machines.get(name);
    if (!machine) throw new Error(`There is no machine "${name}".`);
    return machine;
  }

  node(name: string): Node | undefined {
    return this.mirror.nodes.items.get(name);
  }

  isCordoned(name: string): boolean {
    return this.node(name)?.spec?.unschedulable === true;
  }

  status(name: string): NodeRebootStatus {
    return this.mirror.nodeReboots.items.get(name)?.status ?? {};
  }

  phase(name: string): Phase | undefined {
    return this.status(name).phase;
  }

  condition(name: string, type: string): KubeCondition | undefined {
    return conditionOf(this.status(name), type);
  }

  why(name: string): WaitReason[] {
    return this.status(name).waitReasons ?? [];
  }

  slotHolders(): string[] {
    return holdersOf(this.mirror.leases.items.values());
  }

  leader(): string | undefined {
    return this.mirror.leases.items.get(`${DEFAULT_NAMESPACE}/${LEADER_LEASE}`)?.spec?.holderIdentity || undefined;
  }

  pods(app: string): Pod[] {
    return [...this.mirror.pods.items.values()].filter((pod) => pod.metadata.labels?.app === app);
  }

  /** How many of an app's pods are Ready in truth. The API server still counts those of a machine that is down. */
  serving(app: string): number {
    const runs = this.hosts.flatMap((machine) => machine.runs);
    return runs.filter(({ pod, serving }) => serving && pod.metadata.labels?.app === app).length;
  }

  /** The names of the machines, once for each reboot, in the order they went down. */
  rebootOrder(): string[] {
    const all = this.hosts.flatMap(({ name, reboots }) => reboots.map(({ at }) => ({ name, at })));
    return all.sort((a, b) => a.at - b.at).map(({ name }) => name);
  }

  /** Use with `expect.poll`: the watches do not keep step with one another. */
  leftoverMarks(): string[] {
    return marksIn(this.mirror);
  }

  async events(objectName: string): Promise<ClusterEvent[]> {
    const events = await this.api.list(Events, { fieldSelector: `involvedObject.name=${objectName}` });
    return events as unknown as ClusterEvent[];
  }

  /** Returns a list that gains each new value of `read` from now on. It is read after every change, so it misses none. */
  record<T>(read: () => T): T[] {
    const values = [read()];
    this.mirror.onChange(() => {
      const value = read();
      if (!isDeepStrictEqual(value, values.at(-1))) values.push(value);
    });
    return values;
  }

  until<T>(what: string, probe: () => T | Promise<T>, options?: WaitOptions): ReturnType<typeof until<T>> {
    const checked = (): T | Promise<T> => {
      this.assertSound();
      return probe();
    };
    return until(what, checked, options);
  }

  /** Gives Rota time to do something wrong, for a test that shows that it does not. */
  async settle(duration = 1500): Promise<void> {
    await sleep(duration);
    this.assertSound();
  }

  /** Also returns if the node passes through the phase in an instant. */
  async untilPhase(name: string, phase: Phase): Promise<void> {
    const seen = this.record(() => this.phase(name));
    await this.until(`${name} is in phase ${phase}`, () => seen.includes(phase));
  }

  /** Until the Node's label shows the phase, which is a hook's cue. An earlier answer would be cleared. */
  async untilAsked(name: string, phase: TurnPhase): Promise<void> {
    await this.until(`${name} is labelled ${phase}`, () => this.node(name)?.metadata.labels?.[PHASE] === phase);
  }

  untilWaiting(name: string, code: WaitCode): Promise<WaitReason> {
    return this.until(`${name} waits with ${code}`, () => this.why(name).find((reason) => reason.code === code));
  }

  untilStalled(name: string): Promise<KubeCondition> {
    return this.until(`${name} is stalled`, () => {
      const stalled = this.condition(name, "Stalled");
      return stalled?.status === "True" && stalled;
    });
  }

  /** Until the machine is down, or has been, for its `count`th reboot. */
  async untilRebooted(name: string, count = 1): Promise<void> {
    await this.until(`${name} has gone down for a reboot`, () => this.host(name).reboots.length >= count);
  }

  /** Until the node's `count`th turn has ended, whichever way. Returns its record. */
  untilTurnEnds(name: string, count = 1): Promise<PastTurn> {
    return this.until(`${name} has ended turn ${count}`, () => this.status(name).history?.at(-count));
  }

  /** Until these nodes (default: all) have rebooted, need nothing more and hold no slot. */
  async untilRolledOut(...names: string[]): Promise<void> {
    const isDone = (name: string): boolean => {
      const { reboots, up, root } = this.host(name);
      const { phase, host } = this.status(name);
      const isBack = reboots.length > 0 && up && host?.bootId === root.bootId;
      return isBack && phase === "Idle" && !this.slotHolders().includes(name);
    };
    for (const name of names.length > 0 ? names : this.machines.keys()) {
      await this.until(`${name} has rebooted and is Idle`, () => isDone(name));
    }
  }
}
