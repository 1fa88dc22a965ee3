import type { World } from "../model/world.ts";

/**
 * For what must not go on for long. Every second it asks what is wrong, by subject, and tells of what has been wrong
 * `seconds` times in a row.
 */
export function whenItLasts(
  { timeline }: World,
  seconds: number,
  wrongs: () => Iterable<string>,
  tell: (wrong: string) => void,
): void {
  let counts = new Map<string, number>();
  const look = () => {
    timeline.after(1_000, look);
    counts = new Map([...wrongs()].map((wrong) => [wrong, (counts.get(wrong) ?? 0) + 1]));
    for (const [wrong, count] of counts) if (count > seconds) tell(`${wrong} for ${seconds} s`);
  };
  timeline.after(1_000, look);
}
