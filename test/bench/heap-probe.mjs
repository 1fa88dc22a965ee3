// Loaded into an agent with --expose-gc. On SIGUSR2 it prints how much of the heap is alive.
process.on("SIGUSR2", () => {
  globalThis.gc();
  console.log(JSON.stringify({ liveHeap: process.memoryUsage().heapUsed }));
});
