import { chmod, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const [outdir = "dist", entry = "cli/main.ts"] = process.argv.slice(2);

/** An `import` of node:http reads all of its exports, and from Node 22 that loads undici and HTTP/2. `require` reads none. */
const requireHttp = {
  name: "require-http",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === "import-statement" ? { path: "http", namespace: "required" } : undefined,
    );
    onLoad({ filter: /^/, namespace: "required" }, () => ({ contents: 'module.exports = require("node:http");' }));
  },
};

await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { rota: entry },
  outdir,
  bundle: true,
  // Each command loads only its own chunks, which keeps the agent small and --help quick.
  splitting: true,
  // Names stay, for stack traces. `keepNames` would restore them at run time, at a cost for every closure made.
  minifyWhitespace: true,
  minifySyntax: true,
  // cron-parser would bring a second copy, the CommonJS one, for every agent to load.
  alias: { luxon: fileURLToPath(import.meta.resolve("luxon")) },
  format: "esm",
  platform: "node",
  target: "node20",
  // The D-Bus library asks for this only for a kind of address that Rota refuses.
  external: ["abstract-socket"],
  banner: { js: 'import{createRequire as __banner}from"node:module";const require=__banner(import.meta.url);' },
  plugins: [requireHttp],
  metafile: true,
  logLevel: "warning",
});

// Split off by `import()`, a CommonJS module has only a default export, though its types and the tests see named ones.
for (const [file, { imports }] of Object.entries(metafile.inputs)) {
  const lazy = imports.find(({ kind, path }) => kind === "dynamic-import" && metafile.inputs[path]?.format === "cjs");
  if (lazy)
    throw new Error(
      `${file} loads CommonJS with import("${lazy.original}"). Import it statically, in a file that is loaded lazily.`,
    );
}
await chmod(`${outdir}/rota.js`, 0o755);
