import { type Attribution, attributed, whoAndWhy } from "../../shared/api/attribution.ts";
import { REBOOT_REQUESTED, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { requestValue } from "../../shared/api/request-value.ts";
import { updateState } from "../../shared/api/state.ts";
import type { Overridable, Override } from "../../shared/api/state-record.ts";
import { UserError } from "../../shared/errors.ts";
import type { Api } from "../../shared/kube/api.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { sendEvent } from "../../shared/kube/events.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { nodeChoice } from "../node-choice.ts";
import { counted } from "../output.ts";
import { requireInstallation, type Session } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { annotator, listOfNodes, nameOf } from "./nodes.ts";
import type { Progress } from "./progress.ts";
import { cancelling } from "./request-cancel.ts";
import { readVersionScope } from "./request-version.ts";
import { foreignWarning, liftedHolds, stallWarnings } from "./request-warnings.ts";
import { whoAsks } from "./who.ts";

interface RequestFlags extends WriteFlags {
  selector?: string;
  ignore?: Overridable[];
  for?: string;
  reason?: string;
  osVersion?: string;
  all?: boolean;
  cancel?: boolean;
}

export function request(names: string[], flags: RequestFlags): Promise<void> {
  const { selector, ignore, osVersion } = flags;
  if (flags.all && (names.length > 0 || selector))
    throw new UserError("--all means every node. Leave out the names and -l, or --all.");
  if (flags.cancel && (ignore || osVersion))
    throw new UserError(
      `--cancel takes back every override of these nodes. Leave ${ignore ? "--ignore" : "--os-version"} out.`,
    );
  // The version is itself a choice of nodes.
  const isAll = flags.all || (osVersion !== undefined && names.length === 0 && selector === undefined);
  const readChosen = isAll ? (api: Api) => api.list(Nodes) : nodeChoice("request", names, selector);
  if (flags.for !== undefined && !ignore)
    throw new UserError("--for says how long --ignore lasts. Add --ignore freezes,windows,holds, or leave --for out.");
  const span = parseDuration(flags.for ?? "6h");
  if (span === 0) throw new UserError("--for 0s would lift nothing. Give the turns time to finish, such as --for 6h.");

  return runChange(flags, async (session) => {
    const { api, clock } = session;
    await requireCrds(api);
    const chosen = await readChosen(api);
    if (flags.cancel) return cancelling(session, chosen, isAll);
    const scope = osVersion ? await readVersionScope(api, chosen, osVersion) : undefined;
    const nodes = scope?.behind ?? chosen;
    if (nodes.length === 0) return nothingToDo(...(scope?.findings ?? ["The cluster has no nodes."]));
    const into = osVersion ? ` into ${osVersion} or later` : "";
    if (ignore) await requireInstallation(session);
    const [stalls, holds] = await Promise.all([
      stallWarnings(session, nodes),
      ignore?.includes("holds") ? liftedHolds(session, nodes) : [],
    ]);
    return {
      steps: [
        `request a reboot of ${counted(nodes.length, "node")}${into}: ${listOfNodes(nodes)}`,
        ...(ignore ? [`ignore ${ignore.join(", ")} there for ${formatDuration(span)}, but no budget or PDB`] : []),
      ],
      warnings: [...(scope?.findings ?? []), ...stalls, ...holds, ...foreignWarning(nodes)],
      notes: [
        `Follow it with: ${followUpOf(nodes, flags)}`,
        ...(ignore ? ["To take it back, run rota request --cancel on the same nodes."] : []),
      ],
      apply: async (progress) => {
        const who = await whoAsks(session, flags.reason);
        const now = clock.now();
        const annotate = (node: Node): Promise<unknown> => {
          const value = requestValue(now, scope?.askedAnyway.has(node) ? undefined : osVersion);
          return annotator(api, attributed(REBOOT_REQUESTED, { value, who }))(node);
        };
        const ask = progress.plan("request the reboots", nodes, nameOf, annotate);
        // First, so that a command that is cut short leaves no request waiting without its override.
        if (ignore) await override(session, progress, nodes, { ignore, osVersion, until: iso(now + span) }, who);
        await ask();
      },
    };
  });
}

/** It takes the place of those that it covers, so that repeating a command does not fill `rota-state`. */
export function withOverride(overrides: readonly Override[], added: Override): Override[] {
  const nodes = new Set(added.nodes);
  const isCovered = (earlier: Override): boolean =>
    earlier.osVersion === added.osVersion &&
    Date.parse(earlier.until) <= Date.parse(added.until) &&
    earlier.ignore.every((rule) => added.ignore.includes(rule)) &&
    earlier.nodes.every((node) => nodes.has(node));
  return [...overrides.filter((earlier) => !isCovered(earlier)), added];
}

function followUpOf(nodes: Node[], { osVersion, selector }: RequestFlags): string {
  if (nodes.length === 1) return `rota why ${listOfNodes(nodes)}`;
  return osVersion
    ? `rota status --wait --os-version ${osVersion}${selector ? ` -l '${selector}'` : ""}`
    : "rota status --watch";
}

async function override(
  session: Session,
  progress: Progress,
  nodes: Node[],
  terms: Pick<Override, "ignore" | "until" | "osVersion">,
  who: Attribution,
): Promise<void> {
  const { ignore, until } = terms;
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
  const added = { nodes: nodes.map(nameOf), ...terms, by: who.by, reason: who.reason, since: who.at };
  const store = progress.plan("store the override, for all of these nodes", [STATE_CONFIG_MAP], String, () =>
    updateState(session.api, session.namespace, (state) => ({
      ...state,
      overrides: withOverride(state.overrides, added),
    })),
  );
  // The Events come first, so that no override is ever without its record.
  await announce();
  await store();
}
