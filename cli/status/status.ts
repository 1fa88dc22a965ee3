import { ClusterView } from "../../coordinator/planner/index.ts";
import { failuresOn } from "../../shared/api/failures.ts";
import { leaderOf } from "../../shared/api/leader.ts";
import { LEADER_LEASE, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { UserError } from "../../shared/errors.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { listOf } from "../../shared/text.ts";
import { counted, print } from "../output.ts";
import { glanceAtFleet, NO_EXTRAS, readCap, readFleet, sketchNodes } from "../read/cluster.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, selectNodes, withSession } from "../session.ts";
import { timeoutOf } from "../timeout.ts";
import { liveDisplay } from "./live.ts";
import { renderStatus } from "./render.ts";
import { type StatusReport, statusReport } from "./report.ts";
import { verdictOf } from "./verdict.ts";

interface StatusFlags extends OperatorFlags {
  selector?: string;
  watch?: boolean;
  wait?: boolean;
  timeout?: string;
}

/** The screen shows seconds. It reads only the caches, so this costs the API server nothing. */
const REDRAW_INTERVAL = 500;

export function status(flags: StatusFlags): Promise<void> {
  const timeout = timeoutOf(flags);
  return withSession(flags, async (session) => {
    const stop = new AbortController();
    await show(session, flags, timeout, stop.signal).finally(() => stop.abort());
  });
}

async function show(session: Session, flags: StatusFlags, timeout: number, signal: AbortSignal): Promise<void> {
  const { api, clock, namespace } = session;
  const { selector, watch, wait } = flags;
  const deadline = clock.monotonic() + timeout;
  const wake = (): void => {};
  const view = new ClusterView(session);
  const lease = new Cache(session, { resource: Leases, scope: named(LEADER_LEASE, namespace), project: whole, wake });
  const project = ({ metadata }: Node): string => metadata.annotations?.[REBOOT_REQUESTED] ?? "";
  const requests = new Cache(session, { resource: Nodes, scope: { labelSelector: selector }, project, wake });

  await requireCrds(api);
  const [maxUnavailable, chosen] = await Promise.all([
    readCap(session),
    selector ? selectNodes(api, selector) : undefined,
    watch || wait ? readFleet(view) : glanceAtFleet(view, sketchNodes(api, view)),
    lease.refresh(),
  ]);
  const selected = chosen && new Set(chosen.map(({ metadata }) => metadata.name));
  const snapshot = (): ReturnType<ClusterView["snapshot"]> => view.snapshot({ ...NO_EXTRAS, maxUnavailable });
  const report = (): StatusReport => {
    const [held] = lease.items.values();
    const leader = leaderOf(held, clock.now());
    const failures = leader ? failuresOn(held) : [];
    return statusReport(snapshot(), { namespace, leader, selected, failures }, clock.now());
  };
  const printOnce = (current: StatusReport): Promise<void> =>
    print(flags, current, () => renderStatus(current, screenOf(flags)));
  if (!watch && !wait) return printOnce(report());

  if (wait) await requests.refresh();
  const caches = [view.nodes, view.reboots, view.slots, view.policies, view.state, lease, ...(wait ? [requests] : [])];
  for (const cache of caches) cache.follow(signal);
  const display = liveDisplay(flags);
  for (;;) {
    const problem = caches.find((cache) => cache.problem)?.problem;
    const current = report();
    if (problem) current.notices.unshift({ message: `This may be out of date: ${problem}.`, unblockedBy: "" });
    const verdict = wait && !problem ? verdictOf(snapshot(), requests.items, !selector, clock.now()) : undefined;
    const isOver = (verdict && verdict.state !== "Rolling") || clock.monotonic() >= deadline;
    await display(current, isOver);
    if (verdict?.state === "Done") return;
    if (verdict?.state === "Failed") throw new UserError(verdict.message);
    if (isOver) {
      const left = verdict ? `${counted(verdict.nodes.length, "node")} to go: ${listOf(verdict.nodes)}` : problem;
      throw new UserError(`The rollout was not done within ${flags.timeout} (${left}). See why with: rota status`);
    }
    await clock.sleep(REDRAW_INTERVAL, signal);
  }
}
