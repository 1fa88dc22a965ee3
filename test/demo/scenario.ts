/** The demo's cast. Times are in milliseconds, and much shorter than a real machine's. */
export const NODES = ["node-1", "node-2", "node-3", "node-4", "node-5"];
export const DOWNTIME = 3000;
export const SOAK = 2000;
export const DATABASE = { replicas: 3, readyAfter: 5000 };
export const WEB = { replicas: 5, readyAfter: 700 };
export const SINGLE = { replicas: 1, readyAfter: 1500 };
