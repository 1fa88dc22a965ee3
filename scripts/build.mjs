import { chmod, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const MAIN = "cli/main.ts";
const [outdir = "dist", entry = MAIN] = process.argv.slice(2);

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

/** The agent seldom needs these, or never. Each gets a file of its own, which is read when it is first used. */
const ON_DEMAND = [
  ...["cron-parser", "luxon", "yaml", "smol-toml", "execa", "prom-client"],
  ...["https-proxy-agent", "socks-proxy-agent", "xml2js", "event-stream"],
];
const onDemand = {
  name: "on-demand",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: new RegExp(`^(${ON_DEMAND.join("|")})$`) }, ({ path, kind }) =>
      kind === "entry-point" ? undefined : { path, namespace: "on-demand" },
    );
    // An importer copies a module's own properties and keeps its prototype, so the proxy has to be the prototype.
    onLoad({ filter: /^/, namespace: "on-demand" }, ({ path }) => ({
      contents: `const get = (_, name) => (name === "__esModule" ? undefined : require("./${path}.cjs")[name]);
        module.exports = Object.create(new Proxy({}, { get }));`,
    }));
  },
};

/** It is required, because an `import` of CommonJS first scans all of it for exports. */
const agentApart = {
  name: "agent-apart",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /\/agent-only\.ts$/ }, () => ({ path: "agent-only", namespace: "apart" }));
    onLoad({ filter: /^/, namespace: "apart" }, () => ({ contents: 'require("./agent/agent.cjs"); export {};' }));
  },
};

const common = {
  bundle: true,
  // Names stay, for stack traces. `keepNames` would restore them at run time, at a cost for every closure made.
  minifyWhitespace: true,
  minifySyntax: true,
  platform: "node",
  target: "node20",
  // The D-Bus library asks for abstract-socket only for a kind of address that Rota refuses.
  external: ["abstract-socket", "./agent/agent.cjs", ...ON_DEMAND.map((name) => `./${name}.cjs`)],
  logLevel: "warning",
};

const buildCommands = () =>
  build({
    ...common,
    entryPoints: { rota: entry },
    outdir,
    // Each command loads only its own chunks, which keeps --help quick.
    splitting: true,
    // cron-parser would bring a second copy, the CommonJS one.
    alias: { luxon: fileURLToPath(import.meta.resolve("luxon")) },
    format: "esm",
    banner: { js: 'import{createRequire as __banner}from"node:module";const require=__banner(import.meta.url);' },
    plugins: [requireHttp, agentApart],
    metafile: true,
  });

/** One CommonJS file loads sooner than dozens of modules do. */
const buildAgent = () =>
  build({
    ...common,
    entryPoints: { agent: "cli/agent-only.ts", ...Object.fromEntries(ON_DEMAND.map((name) => [name, name])) },
    outdir: `${outdir}/agent`,
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    // Modules are strict, and CommonJS is only if it says so.
    banner: { js: '"use strict";' },
    plugins: [onDemand],
  });

await rm(outdir, { recursive: true, force: true });
const [{ metafile }] = await Promise.all([buildCommands(), entry === MAIN && buildAgent()]);

// Split off by `import()`, a CommonJS module has only a default export, though its types and the tests see named ones.
for (const [file, { imports }] of Object.entries(metafile.inputs)) {
  const lazy = imports.find(({ kind, path }) => kind === "dynamic-import" && metafile.inputs[path]?.format === "cjs");
  if (lazy)
    throw new Error(
      `${file} loads CommonJS with import("${lazy.original}"). Import it statically, in a file that is loaded lazily.`,
    );
}
await chmod(`${outdir}/rota.js`, 0o755);
