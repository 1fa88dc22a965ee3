import module from "node:module";
import { setFlagsFromString } from "node:v8";

/**
 * V8's defaults spend memory to save time. Flags are set here, not in the image, so that they hold however Rota is
 * started. Set them once start-up is over: any change makes Node compile its own modules afresh.
 */

/** An agent mostly waits, on every node. Left alone, the young heap and the compilers keep 40 MiB after a few turns. */
export function keepProcessSmall(): void {
  setFlagsFromString("--optimize-for-size --semi-space-growth-factor=1 --no-opt --no-maglev --no-sparkplug");
}

/** Listing a large cluster makes garbage fast, and V8 would let the heap grow to four times what is alive. */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=50");
}

/** Node would write NODE_COMPILE_CACHE only at a clean exit, which a reboot may not allow. Node 20 has no such cache. */
export function saveCompileCache(): void {
  (module as { flushCompileCache?(): void }).flushCompileCache?.();
}
