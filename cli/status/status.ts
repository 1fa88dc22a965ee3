import { ClusterView } from "../../coordinator/view/index.ts";
import { failuresOn } from "../../shared/api/failures.ts";
import { leaderOf } from "../../shared/api/leader.ts";
import { LEADER_LEASE, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { silenceDeadline } from "../../shared/api/turn.ts";
import { UserError } from "../../shared/errors.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import { listOf } from "../../shared/text.ts";
import { selectedNames } from "../node-choice.ts";
import { counted, print } from "../output.ts";
import { glanceAtFleet, NO_EXTRAS, readCap, readFleet, sketchNodes } from "../read/cluster.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, withSession } from "../session.ts";
import { timeoutOf } from "../timeout.ts";
import { endingOf } from "./ending.ts";
import { liveDisplay } from "./live.ts";
import { renderStatus } from "./render.ts";
import { type StatusReport, statusReport } from "./report.ts";

interface StatusFlags extends OperatorFlags {
  selector?: string;
  watch?: boolean;
  wait?: boolean;
  osVersion?: string;
  timeout?: string;
}

/** The screen shows seconds. It reads only the caches, so this costs the API server nothing. */
const REDRAW_INTERVAL = 500;

export function status(flags: StatusFlags): Promise<void> {
  const timeout = timeoutOf(flags);
  if (flags.osVersion && !flags.wait)
    throw new UserError("--os-version says what --wait waits for. Add --wait, or leave it out.");
  return withSession(flags, async (session) => {
    const stop = new AbortController();
    await show(session, flags, timeout, stop.signal).finally(() => stop.abort());
  });
}

async function show(session: Session, flags: StatusFlags, timeout: number, signal: AbortSignal): Promise<void> {
  const { api, clock, namespace } = session;
  const { selector, watch, wait, osVersion } = flags;
  const deadline = clock.monotonic() + timeout;
  const wake = (): void => {};
  const view = new ClusterView(session);
  const lease = new Cache(session, { resource: Leases, scope: named(LEADER_LEASE, namespace), project: whole, wake });
  const project = ({ metadata }: Node): string => metadata.annotations?.[REBOOT_REQUESTED] ?? "";
  const requests = new Cache(session, { resource: Nodes, scope: { labelSelector: selector }, project, wake });

  await requireCrds(api);
  const [maxUnavailable, selected] = await Promise.all([
    readCap(session),
    selectedNames(api, selector),
    watch || wait ? readFleet(view) : glanceAtFleet(view, sketchNodes(api, view)),
    lease.refresh(),
  ]);
  const snapshot = (): ReturnType<ClusterView["snapshot"]> => view.snapshot({ ...NO_EXTRAS, maxUnavailable });
  const report = (): StatusReport => {
    const [held] = lease.items.values();
    const leader = leaderOf(held, clock.now());
    const failures = leader ? failuresOn(held) : [];
    return statusReport(snapshot(), { namespace, leader, selected, failures }, clock.now());
  };
  const printOnce = (current: StatusReport): Promise<void> =>
    print(flags, current, () => renderStatus(current, screenOf(flags)));
  if (!watch && !wait) {
    // A sketch has no boot id, and where an agent is silent only that shows whether its node is back.
    const silent = [...view.slots.items.values()].filter((slot) => slot.holder && silenceDeadline(slot) <= clock.now());
    await inParallel(silent, async ({ holder }) => view.nodes.observe(await api.get(Nodes, { name: holder })));
    return printOnce(report());
  }

  if (wait) await requests.refresh();
  const caches = [view.nodes, view.reboots, view.slots, view.policies, view.state, lease, ...(wait ? [requests] : [])];
  for (const cache of caches) cache.follow(signal);
  const display = liveDisplay(flags);
  for (;;) {
    const problem = caches.find((cache) => cache.problem)?.problem;
    const current = report();
    if (problem) current.notices.unshift({ message: `This may be out of date: ${problem}.`, unblockedBy: "" });
    const goal = { requests: requests.items, isWhole: !selector, osVersion };
    const ending = wait && !problem ? endingOf(snapshot(), goal, clock.now()) : undefined;
    const isOver = (ending && ending.state !== "Rolling") || clock.monotonic() >= deadline;
    await display(current, isOver);
    if (ending?.state === "Done") return;
    if (ending?.state === "Failed") throw new UserError(ending.message);
    if (isOver) {
      const left = ending ? `${counted(ending.nodes.length, "node")} to go: ${listOf(ending.nodes)}` : problem;
      throw new UserError(
        `The rollout was not done within ${flags.timeout} (${left}). See why with: rota ${osVersion ? "report" : "status"}`,
      );
    }
    await clock.sleep(REDRAW_INTERVAL, signal);
  }
}
