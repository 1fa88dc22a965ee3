import { leaderOf } from "../../shared/api/leader.ts";
import { LEADER_LEASE, PHASE, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { slotsOf } from "../../shared/api/slot.ts";
import { messageOf, UserError } from "../../shared/errors.ts";
import { named } from "../../shared/kube/cache.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { disownCordonPatch } from "../../shared/marks/node.ts";
import { readLeaderLease, type Session } from "../session.ts";
import { type Change, nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { type Chore, choreFor, singleChore } from "./chores.ts";
import { markChores } from "./cleanup-marks.ts";
import { recordChores } from "./cleanup-records.ts";
import { stateCleanup } from "./cleanup-state.ts";
import { addPause } from "./pause.ts";
import { freeingStep, freeSlot } from "./release.ts";

/** A leader renews its Lease within this time, or a standby takes it over. */
const SIGN_OF_LIFE = 12_000;
const STILL_RUNNING =
  "Rota is still running, so it is paused and keeps its records. Uninstall it and run this again, or: rota resume";
const LEFT_CORDONED = "Someone may have a machine in maintenance open. When they are done, run: kubectl uncordon NODE";

export function cleanup(flags: WriteFlags): Promise<void> {
  return runChange(flags, prepare);
}

async function prepare(session: Session): Promise<Change> {
  const { api, namespace } = session;
  const [nodes, leases, isRunning] = await Promise.all([
    api.list(Nodes),
    api.list(Leases, { namespace }),
    isCoordinatorRunning(session),
    refuseOtherNamespace(session),
  ]);
  const held = slotsOf(leases).filter(({ holder }) => holder);
  const open = nodes.filter((node) => node.metadata.labels?.[PHASE] === "Maintenance" && disownCordonPatch(node));
  // The slots go before the marks: an agent that is still alive must not reboot a node that has been uncordoned (G2).
  const safeguards: Chore[] = [
    ...(isRunning
      ? [singleChore("pause every policy", STATE_CONFIG_MAP, () => addPause(session, { reason: "rota cleanup" }))]
      : []),
    ...choreFor("leave cordoned, for maintenance,", "node", open, (node) => api.update(Nodes, node, disownCordonPatch)),
    ...held.map((slot) => singleChore(freeingStep(slot), slot.name, () => freeSlot(session, slot))),
  ];
  const { chores, notes } = isRunning ? { chores: [], notes: [] } : await stateCleanup(session);
  const records = isRunning ? [] : await recordChores(session, nodes, leases);
  const tidying = [...(await markChores(api, nodes)), ...records, ...chores];
  const pending = [...safeguards, ...tidying];
  if (pending.length === 0) return nothingToDo("Rota has left nothing to clean up.", ...notes);
  return {
    steps: pending.map(({ step }) => step),
    warnings: [...(open.length > 0 ? [LEFT_CORDONED] : []), ...(isRunning ? [STILL_RUNNING] : [])],
    notes,
    apply: async (progress) => {
      const [first = [], then = []] = [safeguards, tidying].map((some) => some.map(({ plan }) => plan(progress)));
      for (const run of first) await run();
      // One object that refuses its patch must not keep all the others marked.
      const failures: string[] = [];
      for (const run of then) await run().catch((error) => failures.push(messageOf(error)));
      if (failures.length > 0) throw new UserError(`${failures.join(" ")} Run it again for what is left.`);
    },
  };
}

/** With the wrong namespace this would see no slot to free, and take the cordons from under running turns. */
async function refuseOtherNamespace({ api, namespace }: Session): Promise<void> {
  const leaders = (await unless(api.list(Leases, named(LEADER_LEASE)), 403)) ?? [];
  const homes = leaders.map(({ metadata }) => metadata.namespace);
  if (homes.length === 0 || homes.includes(namespace)) return;
  throw new UserError(`Rota is installed in the namespace ${homes[0]}, not in ${namespace}. Pass: -n ${homes[0]}`);
}

/** A coordinator that was just stopped still has its name on the Lease, so only a renewal counts. */
async function isCoordinatorRunning(session: Session): Promise<boolean> {
  const { clock } = session;
  const first = await readLeaderLease(session);
  const end = clock.now() + (leaderOf(first, clock.now()) ? SIGN_OF_LIFE : 0);
  while (clock.now() < end) {
    await clock.sleep(250, new AbortController().signal);
    if ((await readLeaderLease(session))?.spec?.renewTime !== first?.spec?.renewTime) return true;
  }
  return false;
}
