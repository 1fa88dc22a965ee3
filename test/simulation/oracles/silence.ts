import { DENIAL, LONGEST_RETRY, type Refusal } from "../model/api-server.ts";
import type { Actor } from "../model/store.ts";
import type { World } from "../model/world.ts";
import { whenItLasts } from "./patience.ts";
import type { Report } from "./turns.ts";

const REMEDIATION_LABEL = "remediation.medik8s.io/exclude-from-remediation";
const SECONDS_TO_SPEAK = 5;
/** A refusal has to be met a few times before it is worth telling. */
const TIME_TO_SHOW_A_REFUSAL = 12_000;

/**
 * G7, judged every second. A process that is down, cut off or still backing off from that can say nothing, and of two
 * refusals one may keep the other from being told. Two leaders overwrite each other's list of failures.
 */
export function checkSilence(world: World, report: Report): void {
  const { store, server, timeline } = world;
  const tell = (wrong: string) => report("G7", wrong);

  function* silent(): Iterable<string> {
    if (!server.hasBeenOpen) return;
    for (const { name, agent } of world.machines.values()) {
      if (!agent?.isSound || !store.get("nodes", name)) continue;
      const { phase, turn, history, waitReasons = [] } = world.statusOf(name);
      if (turn && !(turn.waitingFor && turn.detail)) yield `${name} has stood in ${turn.phase} and not said why`;
      const isOffered = world.heldSlots().some(({ spec }) => spec?.holderIdentity === name);
      const isExplained = waitReasons.length > 0 && waitReasons.every((it) => it.message && it.since && it.unblockedBy);
      if (phase === "Waiting" && !isOffered && !isExplained && world.hasSoundLeader)
        yield `${name} has waited without a reason since ${history?.[0]?.endedAt ?? "the start"}`;
    }
  }
  whenItLasts(world, SECONDS_TO_SPEAK, silent, tell);

  const isShown = () =>
    JSON.stringify([store.all("nodereboots"), store.all("nodes"), store.all("leases")]).includes(DENIAL);
  let shownAt = 0;
  const look = () => {
    timeline.after(1_000, look);
    if (!server.hasBeenOpen && isShown()) shownAt = timeline.now;
  };
  timeline.after(1_000, look);
  // A turn that ends for another reason may have shown it for less than a second.
  store.onChange("nodereboots", ({ before }) => {
    if (before?.status?.turn?.detail?.includes(DENIAL)) shownAt = timeline.now;
  });
  const hasOneLeader = () => world.hasSoundLeader && world.scenario.coordinators !== "both leading";
  /** Since when a sound process has kept meeting it, with nothing to show for that. */
  const streaks = new WeakMap<Refusal, { since: number; at: number; by: Actor; hiddenIn?: string }>();
  // The coordinator takes a stalled node's remediation label off too, and the agent then has nothing left to write.
  store.onChange("nodes", ({ name, before, after }) => {
    const [had, has] = [before, after].map((node) => node?.metadata.labels?.[REMEDIATION_LABEL]);
    for (const refusal of had && !has ? server.refusals : [])
      if (streaks.get(refusal)?.by.node === name) streaks.delete(refusal);
  });
  server.on("refused", (refusal, what, by) => {
    const machine = world.machines.get(by.node ?? "");
    const isSound = machine ? machine.agent?.isSound && store.get("nodes", machine.name) : hasOneLeader();
    const [earlier, at] = [streaks.get(refusal), timeline.now];
    const { id: turn = "none", abort } = world.statusOf(by.node ?? "").turn ?? {};
    // What it met while it tried to tell of another refusal, or of an abort, does not count against its next turn.
    const isNewTurn = (earlier?.hiddenIn ?? turn) !== turn;
    const isAlone = server.refusals.size === 1;
    const goesOn = isSound && isAlone && !isNewTurn && earlier?.by === by && at - earlier.at <= LONGEST_RETRY;
    const since = goesOn && !isShown() ? Math.max(earlier.since, shownAt) : at;
    const isHidden = !isAlone || abort !== undefined || earlier?.hiddenIn === turn;
    streaks.set(refusal, { since, at, by, hiddenIn: isHidden ? turn : undefined });
    if (at - since > TIME_TO_SHOW_A_REFUSAL)
      tell(`no object has shown that ${by.name} is refused ${what} for ${at - since} ms`);
  });
}
