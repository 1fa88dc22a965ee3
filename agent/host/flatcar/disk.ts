import { lstatSync } from "node:fs";
import sax from "sax";
import { MINUTE } from "../../../shared/time/duration.ts";
import { readHostFile, resolveOnHost } from "../files.ts";
import { plainName } from "../os-release.ts";

const PREFS = "/var/lib/update_engine/prefs";
const UPDATE_CHECK = "response/app/updatecheck";
/** The first check comes at most 12 minutes after the daemon starts. */
const FIRST_CHECK_BY = 15 * MINUTE;

/** What update_engine keeps on disk. It outlives both the daemon and the boot. */
export interface Prefs {
  /** The update server's answer to the last check, which even a failed check overwrites. */
  answer?: UpdateServerAnswer;
  /** Staging writes the running version here, and the next check empties it. */
  stagedFrom?: { version: string; at: number };
}

interface UpdateServerAnswer {
  /** `ok` offers an update. Undefined if this is no update server's answer at all. */
  status?: string;
  version?: string;
}

/** What cannot be read is left out: the bus still says whether an update is staged. */
export async function readPrefs(hostRoot: string, uptime = 0): Promise<Prefs> {
  const [response, from] = await Promise.all(
    ["full-response", "previous-version"].map((name) => readPref(hostRoot, name).catch(() => undefined)),
  );
  // A server that cannot be reached leaves it empty, but so does the kubelet, which creates it on a new node.
  const hasAnswer = response && (response.text !== "" || uptime > FIRST_CHECK_BY);
  return {
    answer: hasAnswer ? answerIn(response.text) : undefined,
    stagedFrom: from && { version: from.text.trim(), at: from.at },
  };
}

async function readPref(hostRoot: string, name: string): Promise<{ text: string; at: number } | undefined> {
  const { nlink, mtimeMs } = lstatSync(await resolveOnHost(hostRoot, `${PREFS}/${name}`));
  // A mount keeps showing a file that the host has deleted.
  return nlink > 0 ? { text: await readHostFile(hostRoot, `${PREFS}/${name}`), at: Math.floor(mtimeMs) } : undefined;
}

/** Like update_engine, it takes the first element at each path. */
export function answerIn(xml: string): UpdateServerAnswer {
  const parser = sax.parser(true);
  const open: string[] = [];
  const answer: UpdateServerAnswer = {};
  parser.onopentag = ({ name, attributes }) => {
    open.push(name);
    const path = open.join("/");
    if (path === UPDATE_CHECK) answer.status ??= String(attributes.status ?? "");
    if (path === `${UPDATE_CHECK}/manifest`) answer.version ??= plainName(String(attributes.version ?? ""));
  };
  parser.onclosetag = () => void open.pop();
  parser.onerror = (error) => {
    throw error;
  };
  try {
    parser.write(xml).close();
    return answer;
  } catch {
    return {};
  }
}
