import { pino } from "pino";
import { onTestFinished } from "vitest";
import { type HostOptions, openHost } from "../../agent/host/local-host.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { PrivateBus } from "../rig/bus.ts";
import { HostRoot } from "../rig/host-root.ts";
import { removeFolder } from "../rig/janitor.ts";
import { Logind } from "../rig/logind.ts";
import { UpdateEngine } from "../rig/update-engine.ts";

export const silentLog = pino({ level: "silent" });

/** A real clock whose sleeps a test can end early. */
class SkippingClock extends SystemClock {
  readonly #sleepers = new Set<{ duration: number; wake: AbortController }>();

  override async sleep(duration: number, signal: AbortSignal): Promise<void> {
    const sleeper = { duration, wake: new AbortController() };
    const wake = () => sleeper.wake.abort();
    this.#sleepers.add(sleeper);
    if (signal.aborted) wake();
    signal.addEventListener("abort", wake);
    await super.sleep(duration, sleeper.wake.signal);
    signal.removeEventListener("abort", wake);
    this.#sleepers.delete(sleeper);
  }

  skip(longest: number): void {
    for (const { duration, wake } of this.#sleepers) if (duration <= longest) wake.abort();
  }
}

/** A host's files and a private bus, not yet started, which go when the test ends. */
export function testMachine() {
  const root = new HostRoot("1.0.0", 90_000);
  const bus = new PrivateBus(root.path);
  const stop = new AbortController();
  const machine = {
    root,
    bus,
    engine: new UpdateEngine(bus, root.path),
    logind: new Logind(bus),
    clock: new SkippingClock(),
    signal: stop.signal,
    changes: 0,
    open: (options: Partial<HostOptions> = {}) =>
      openHost(
        {
          hostRoot: root.path,
          dbusAddress: bus.address,
          bootIdFile: root.bootIdFile,
          uptimeFile: root.uptimeFile,
          sources: [],
          sentinelFile: "/run/reboot-required",
          rebootMethod: "logind",
          ...options,
        },
        { clock: machine.clock, log: silentLog, onChange: () => machine.changes++, signal: stop.signal },
      ),
  };
  onTestFinished(async () => {
    stop.abort();
    await bus.stop();
    await removeFolder(root.path);
  });
  return machine;
}
