import { isDeepStrictEqual } from "node:util";
import { UserError } from "../errors.ts";
import type { Api } from "../kube/api.ts";
import type { ConfigMap } from "../kube/objects.ts";
import { ConfigMaps } from "../kube/resources.ts";
import { unless } from "../kube/transport.ts";
import { STATE_CONFIG_MAP } from "./names.ts";
import type { Override, State } from "./state-record.ts";
import { decodeState, encodeState, MOST_CONFIG_MAP_BYTES, requireRoomForOverrides } from "./stored-state.ts";

export type * from "./state-record.ts";

export const EMPTY_STATE: State = { formatVersion: 1, pauses: [], halts: [], overrides: [], soaked: [], rollbacks: {} };
const DATA_KEY = "state.json";
const WRITE_ATTEMPTS = 8;

export function stateOf(configMap: ConfigMap | undefined): State {
  const { value, problem } = decodeState(configMap?.data?.[DATA_KEY] ?? "{}");
  return value ?? { ...EMPTY_STATE, problem: `The ConfigMap ${STATE_CONFIG_MAP} cannot be read: ${problem}.` };
}

export const STATE_FIX = `Correct its ${DATA_KEY}, or delete it, which lifts every pause.`;

export function requireReadable({ problem }: State): void {
  if (problem) throw new UserError(`${problem} ${STATE_FIX}`);
}

export async function readState(api: Api, namespace: string): Promise<State> {
  return stateOf(await api.get(ConfigMaps, { namespace, name: STATE_CONFIG_MAP }));
}

/**
 * Applies `change` by compare-and-swap, creating the ConfigMap if need be. It never overwrites what it cannot read.
 * `onDropped` hears of overrides that had to make room.
 */
export async function updateState(
  api: Api,
  namespace: string,
  change: (state: State) => State,
  onDropped?: (overrides: Override[]) => void,
): Promise<ConfigMap> {
  const key = { namespace, name: STATE_CONFIG_MAP };
  for (let attempt = 1; attempt <= WRITE_ATTEMPTS; attempt++) {
    const current = await api.get(ConfigMaps, key);
    const state = stateOf(current);
    requireReadable(state);
    const next = change(state);
    if (current && isDeepStrictEqual(next, state)) return current;
    requireRoomForOverrides(state, next);
    const { text, dropped } = encodeState(next, roomIn(current));
    const data = { ...current?.data, [DATA_KEY]: text };
    const write = current
      ? api.replace(ConfigMaps, { ...current, data })
      : api.create(ConfigMaps, { metadata: key, data });
    const written = await unless(write, 409);
    if (!written) continue;
    if (dropped.length > 0) onDropped?.(dropped);
    return written;
  }
  throw new UserError(`Others keep changing the ConfigMap ${STATE_CONFIG_MAP}. Try again.`);
}

function roomIn(configMap: (ConfigMap & { binaryData?: Record<string, string> }) | undefined): number {
  const others = Object.values({ ...configMap?.binaryData, ...configMap?.data, [DATA_KEY]: "" });
  return others.reduce((room, text) => room - Buffer.byteLength(text), MOST_CONFIG_MAP_BYTES);
}

export function versionKey(os: string | undefined, version: string): string {
  return `${os ?? ""}/${version}`;
}
