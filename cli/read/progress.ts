const CLEAR_LINE = "\r\x1b[K";

/** A large cluster's pods take a while to list. On a terminal, one line says how far the work has come. */
export async function withProgress<T>(work: (show: (text: string) => void) => Promise<T>): Promise<T> {
  const { stderr, env } = process;
  let isShowing = stderr.isTTY && env.TERM !== "dumb";
  try {
    return await work((text) => isShowing && stderr.write(CLEAR_LINE + text));
  } finally {
    if (isShowing) stderr.write(CLEAR_LINE);
    // Lists that were running beside one that failed go on for a moment.
    isShowing = false;
  }
}
