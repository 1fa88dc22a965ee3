import { chmod, rm } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";

await rm(outdir, { recursive: true, force: true });
await build({
  entryPoints: { rota: "cli/main.ts" },
  outdir,
  bundle: true,
  // Each command loads only its own chunks, which keeps the agent small and --help quick.
  splitting: true,
  minify: true,
  keepNames: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // dbus-next asks for these, but works without them.
  external: ["usocket", "x11"],
  banner: { js: 'import{createRequire as __require}from"node:module";const require=__require(import.meta.url);' },
  logLevel: "warning",
});
await chmod(`${outdir}/rota.js`, 0o755);
