/** What an OS update does to a machine that boots it, until a person mends it. */
export const BAD_UPDATES = [
  "rolls back",
  /** Every pod crash-loops, the DaemonSet's too. */
  "breaks pods",
  /** Only the first app's pods crash-loop. */
  "breaks one app",
  /** The Node is Ready on the new boot, but no pod starts, so neither does the agent. */
  "breaks the network",
  "kills the machine",
  /** It reboots again within three seconds, mostly before the Node turns NotReady. */
  "panics",
  "loses its GPU",
] as const;
export type Update = "good" | (typeof BAD_UPDATES)[number];

/** Which machines a bad update leaves unharmed: the first to boot it, or all but the large ones. */
export type Spared = "its canary" | "small machines";
