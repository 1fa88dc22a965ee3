import { REBOOT_REQUESTED, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { type Overridable, updateState } from "../../shared/api/state.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { sendEvent } from "../../shared/kube/events.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { counted } from "../output.ts";
import { nodeChoice, requireInstallation, type Session } from "../session.ts";
import { runChange, type WriteFlags } from "./change.ts";
import { annotator, nameOf, namesOf } from "./hold.ts";
import type { Progress } from "./progress.ts";
import { isOwnRequest, requestValue } from "./request-value.ts";

interface RequestFlags extends WriteFlags {
  selector?: string;
  ignore?: Overridable[];
  for?: string;
}

export function request(names: string[], flags: RequestFlags): Promise<void> {
  const { selector, ignore } = flags;
  const readChosen = nodeChoice("request", names, selector);
  if (flags.for !== undefined && !ignore)
    throw new UserError("--for says how long --ignore lasts. Add --ignore freezes,windows,holds, or leave --for out.");
  const span = parseDuration(flags.for ?? "6h");
  if (span === 0) throw new UserError("--for 0s would lift nothing. Give the turns time to finish, such as --for 6h.");

  return runChange(flags, async (session) => {
    const { api, clock } = session;
    await requireCrds(api);
    const nodes = await readChosen(api);
    if (ignore) await requireInstallation(session);
    return {
      steps: [
        `request a reboot of ${counted(nodes.length, "node")}: ${namesOf(nodes)}`,
        ...(ignore ? [`ignore ${ignore.join(", ")} there for ${formatDuration(span)}, but no budget or PDB`] : []),
      ],
      warnings: foreignWarning(nodes),
      notes: [`Follow it with: ${nodes.length === 1 ? `rota why ${namesOf(nodes)}` : "rota status --watch"}`],
      apply: async (progress) => {
        const annotate = annotator(api, REBOOT_REQUESTED, requestValue(clock.now()));
        const ask = progress.plan("request the reboots", nodes, nameOf, annotate);
        // First, so that a command that is cut short leaves no request waiting without its override.
        if (ignore) await override(session, progress, nodes, ignore, iso(clock.now() + span));
        await ask();
      },
    };
  });
}

/** Each new value asks for a reboot, so whoever puts their own value back asks for another. */
function foreignWarning(nodes: Node[]): string[] {
  const foreign = nodes.filter(({ metadata }) => {
    const value = metadata.annotations?.[REBOOT_REQUESTED];
    return value && !isOwnRequest(value);
  });
  if (foreign.length === 0) return [];
  return [
    `Something else has set ${REBOOT_REQUESTED} on ${namesOf(foreign)}. If GitOps sets it back, this request is lost or repeated, so change it there instead.`,
  ];
}

async function override(
  session: Session,
  progress: Progress,
  nodes: Node[],
  ignore: Overridable[],
  until: string,
): Promise<void> {
  const announce = progress.plan("record the override in Events", nodes, nameOf, ({ metadata }) =>
    sendEvent(session, "rota", {
      resource: Nodes,
      object: metadata,
      type: "Warning",
      reason: "RebootOverride",
      message: `rota request ignores ${ignore.join(", ")} for this node until ${until}.`,
      occasion: until,
    }),
  );
  const added = { nodes: nodes.map(nameOf), ignore, until };
  const store = progress.plan("store the override, for all of these nodes", [STATE_CONFIG_MAP], String, () =>
    updateState(session.api, session.namespace, (state) => ({ ...state, overrides: [...state.overrides, added] })),
  );
  // The Events come first, so that no override is ever without its record.
  await announce();
  await store();
}
