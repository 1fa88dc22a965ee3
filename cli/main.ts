#!/usr/bin/env node
// A node's turn waits for its agent to start, so the build gives the agent a program of its own.
await (process.argv[2] === "agent" ? import("./agent-only.ts") : import("./all-commands.ts"));

export {};
