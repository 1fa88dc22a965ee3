import { type Attribution, attributed, whoAndWhy } from "../../shared/api/attribution.ts";
import { REBOOT_REQUESTED, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { type Overridable, updateState } from "../../shared/api/state.ts";
import { UserError } from "../../shared/errors.ts";
import type { Api } from "../../shared/kube/api.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { sendEvent } from "../../shared/kube/events.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { counted } from "../output.ts";
import { nodeChoice, requireInstallation, type Session } from "../session.ts";
import { runChange, type WriteFlags } from "./change.ts";
import { annotator, nameOf, namesOf } from "./nodes.ts";
import type { Progress } from "./progress.ts";
import { cancelling } from "./request-cancel.ts";
import { requestValue } from "./request-value.ts";
import { foreignWarning, liftedHolds, stallWarnings } from "./request-warnings.ts";
import { whoAsks } from "./who.ts";

interface RequestFlags extends WriteFlags {
  selector?: string;
  ignore?: Overridable[];
  for?: string;
  reason?: string;
  all?: boolean;
  cancel?: boolean;
}

export function request(names: string[], flags: RequestFlags): Promise<void> {
  const { selector, ignore } = flags;
  if (flags.all && (names.length > 0 || selector))
    throw new UserError("--all means every node. Leave out the names and -l, or --all.");
  if (flags.cancel && ignore)
    throw new UserError("--cancel takes back every override of these nodes. Leave --ignore out.");
  const readChosen = flags.all ? (api: Api) => api.list(Nodes) : nodeChoice("request", names, selector);
  if (flags.for !== undefined && !ignore)
    throw new UserError("--for says how long --ignore lasts. Add --ignore freezes,windows,holds, or leave --for out.");
  const span = parseDuration(flags.for ?? "6h");
  if (span === 0) throw new UserError("--for 0s would lift nothing. Give the turns time to finish, such as --for 6h.");

  return runChange(flags, async (session) => {
    const { api, clock } = session;
    await requireCrds(api);
    const nodes = await readChosen(api);
    if (flags.cancel) return cancelling(session, nodes, flags.all ?? false);
    if (ignore) await requireInstallation(session);
    const [stalls, holds] = await Promise.all([
      stallWarnings(session, nodes),
      ignore?.includes("holds") ? liftedHolds(session, nodes) : [],
    ]);
    return {
      steps: [
        `request a reboot of ${counted(nodes.length, "node")}: ${namesOf(nodes)}`,
        ...(ignore ? [`ignore ${ignore.join(", ")} there for ${formatDuration(span)}, but no budget or PDB`] : []),
      ],
      warnings: [...stalls, ...holds, ...foreignWarning(nodes)],
      notes: [
        `Follow it with: ${nodes.length === 1 ? `rota why ${namesOf(nodes)}` : "rota status --watch"}`,
        ...(ignore ? ["To take it back, run rota request --cancel on the same nodes."] : []),
      ],
      apply: async (progress) => {
        const who = await whoAsks(session, flags.reason);
        const annotate = annotator(api, attributed(REBOOT_REQUESTED, { value: requestValue(clock.now()), who }));
        const ask = progress.plan("request the reboots", nodes, nameOf, annotate);
        // First, so that a command that is cut short leaves no request waiting without its override.
        if (ignore) await override(session, progress, nodes, ignore, iso(clock.now() + span), who);
        await ask();
      },
    };
  });
}

async function override(
  session: Session,
  progress: Progress,
  nodes: Node[],
  ignore: Overridable[],
  until: string,
  who: Attribution,
): Promise<void> {
  const announce = progress.plan("record the override in Events", nodes, nameOf, ({ metadata }) =>
    sendEvent(session, "rota", {
      resource: Nodes,
      object: metadata,
      type: "Warning",
      reason: "RebootOverride",
      message: `rota request ignores ${ignore.join(", ")} for this node until ${until}. It was run${whoAndWhy(who)}.`,
      occasion: until,
    }),
  );
  const added = { nodes: nodes.map(nameOf), ignore, until, by: who.by, reason: who.reason, since: who.at };
  const store = progress.plan("store the override, for all of these nodes", [STATE_CONFIG_MAP], String, () =>
    updateState(session.api, session.namespace, (state) => ({ ...state, overrides: [...state.overrides, added] })),
  );
  // The Events come first, so that no override is ever without its record.
  await announce();
  await store();
}
