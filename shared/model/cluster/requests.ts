import { type Container, conditionOf, type Pod, type PodSpec } from "../../kube/objects.ts";
import { type Amounts, amountsOf, inSchedulerUnits } from "./quantity.ts";

const POD_LEVEL = /^(cpu|memory|hugepages-.*)$/;

/** What the scheduler must find for a new pod with this spec. The pod itself is one of `pods`. */
export function requestsOf(spec: PodSpec): Amounts {
  return totalOf(spec, ({ resources }) => amountsOf(resources?.requests));
}

/** What a pod takes of its node, which differs from its requests while it is being resized. */
export function heldBy({ spec, status }: Pod): Amounts {
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const isInfeasible = conditionOf(status, "PodResizePending")?.reason === "Infeasible";
  return totalOf(spec, (container, keepsRunning) => {
    const wanted = amountsOf(container.resources?.requests);
    const actual = keepsRunning ? statuses.find(({ name }) => name === container.name) : undefined;
    if (!actual?.resources) return wanted;
    const granted = merge(Math.max, amountsOf(actual.resources.requests), amountsOf(actual.allocatedResources));
    return isInfeasible ? granted : merge(Math.max, granted, wanted);
  });
}

export function isSidecar({ restartPolicy }: Container): boolean {
  return restartPolicy === "Always";
}

function totalOf(spec: PodSpec, amountsFor: (container: Container, keepsRunning: boolean) => Amounts): Amounts {
  let running: Amounts = {};
  let starting: Amounts = {};
  for (const container of spec.initContainers ?? []) {
    const withSidecars = merge(sum, running, amountsFor(container, isSidecar(container)));
    if (isSidecar(container)) running = withSidecars;
    else starting = merge(Math.max, starting, withSidecars);
  }
  for (const container of spec.containers ?? []) running = merge(sum, running, amountsFor(container, true));
  const total = merge(Math.max, running, starting);
  for (const [name, amount] of Object.entries(amountsOf(spec.resources?.requests)))
    if (POD_LEVEL.test(name)) total[name] = amount;
  return inSchedulerUnits({ ...merge(sum, total, amountsOf(spec.overhead)), pods: 1 });
}

function merge(combine: (a: number, b: number) => number, a: Amounts, b: Amounts): Record<string, number> {
  const merged = { ...a };
  for (const name in b) merged[name] = combine(a[name] ?? 0, b[name] ?? 0);
  return merged;
}

function sum(a: number, b: number): number {
  return a + b;
}
