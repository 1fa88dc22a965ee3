import type { Quantities } from "../../kube/objects.ts";

/** By resource. Once `inSchedulerUnits`, CPU is in millicores and the rest in whole units. */
export type Amounts = Readonly<Record<string, number>>;

const QUANTITY = /^([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;
const EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

export function isQuantity(text: string): boolean {
  return QUANTITY.test(text);
}

/** "100m" is 0.1, and "1Ki" is 1024. */
export function parseQuantity(text: string): number {
  const [, digits, exponent, binary, decimal = ""] = QUANTITY.exec(text) ?? [];
  if (digits === undefined) throw new Error(`"${text}" is not a quantity, such as 100m or 2Gi`);
  if (binary) return Number(digits) * 1024 ** ("KMGTPE".indexOf(binary) + 1);
  return Number(`${digits}e${exponent ?? EXPONENTS[decimal] ?? 0}`);
}

export function amountsOf(quantities: Quantities = {}): Amounts {
  return Object.fromEntries(Object.entries(quantities).map(([name, text]) => [name, parseQuantity(text)]));
}

/** Rounds up as the scheduler does, which is after it has summed, and leaves out what is 0. */
export function inSchedulerUnits(amounts: Amounts): Amounts {
  const rounded: Record<string, number> = {};
  for (const name of Object.keys(amounts).sort()) {
    const amount = (amounts[name] ?? 0) * (name === "cpu" ? 1000 : 1);
    // 0.1 + 0.2 cores are 300 millicores, and not a hair more.
    if (amount > 0) rounded[name] = Number.isInteger(amount) ? amount : Math.ceil(Number(amount.toPrecision(14)));
  }
  return rounded;
}

/** An amount in the scheduler's units, as a manifest would have it. */
export function quantityText(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  const power = [4, 3, 2, 1].find((each) => amount % 1024 ** each === 0);
  return power ? `${amount / 1024 ** power}${"KMGT"[power - 1]}i` : String(amount);
}
