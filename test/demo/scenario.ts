/** The demo's cast. Times are in milliseconds, and much shorter than a real machine's. */
export const NODES = Array.from({ length: 7 }, (_, index) => `node-${index + 1}`);
export const BUDGET = 3;
export const DOWNTIME = 3000;
export const SOAK = 2000;
export const DATABASE = { replicas: 3, readyAfter: 5000 };
export const WEB = { replicas: 6, maxUnavailable: 3, readyAfter: 700 };
export const SINGLE = { replicas: 1, readyAfter: 1500 };
