/** Runs in the guest, on its real system bus. SIGUSR2 stages an update, which the next boot applies. */
import { readFileSync, writeFileSync } from "node:fs";
import { PrivateBus } from "../rig/bus.ts";
import { UpdateEngine } from "../rig/update-engine.ts";

if (!readFileSync("/proc/cmdline", "utf8").includes("rota.guest")) throw new Error("This runs only in the test's VM.");

const engine = new UpdateEngine(new PrivateBus("/"), "/");
process.on("SIGUSR2", () => {
  const version = process.argv[2] ?? "";
  writeFileSync("/var/lib/staged-version", version);
  engine.stage(version);
});
await engine.start();
