// Outlives the process that started it, however that one ends, and removes what it left behind.
// Each line of input is ["add" | "drop", a process group's id or a folder's path].
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";

const owned = new Set();
for await (const line of createInterface({ input: process.stdin })) {
  const [action, item] = JSON.parse(line);
  if (action === "add") owned.add(item);
  else owned.delete(item);
}

for (const group of [...owned].filter((item) => typeof item === "number")) {
  try {
    process.kill(-group, "SIGKILL");
  } catch {
    // It had already gone.
  }
}
for (const folder of [...owned].filter((item) => typeof item === "string")) {
  rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
}
