import { KEYS, type KeyTraits } from "../shared/api/keys.ts";
import { NO_WORDS } from "../shared/api/switches.ts";
import { groupBy } from "../shared/maps.ts";
import { code, page, table } from "./markdown.ts";

/** Keys that share their traits share a row. */
function keyTable(isListed: (traits: KeyTraits) => boolean): string {
  const listed = [...new Set(Object.values(KEYS))].filter(isListed);
  const hasWriters = listed.some(({ writer }) => writer !== "People");
  const rows = listed.map((traits) => {
    const { form, on, writer, meaning } = traits;
    const keys = Object.keys(KEYS).filter((key) => KEYS[key] === traits);
    const name = keys.map(code).join(", ") + (form === "annotation" ? "" : ` (${form})`);
    return [name, on.join(", "), ...(hasWriters ? [writer] : []), meaning];
  });
  return table(["Key", "On", ...(hasWriters ? ["Writer"] : []), "Meaning"], rows);
}

/** Only Rota reads these, so a reader needs no more than to know them when they turn up. */
function recordList(): string {
  const records = Object.entries(KEYS).filter(([, { isPublic }]) => !isPublic);
  return [...groupBy(records, ([, { on }]) => on.join(", "))]
    .map(([on, each]) => `- ${on}: ${each.map(([key]) => code(key)).join(", ")}`)
    .join("\n");
}

export function keyReference(): Record<string, string> {
  return {
    "docs/reference/annotations.md": page(
      "Annotations, labels and taints",
      "shared/api/keys.ts",
      "A key is an annotation unless it says otherwise. FLUO's keys are in [Migration](../migration.md#--fluo-compat).",
      "## What people set",
      "Put a pod's keys in its pod template. `rota doctor` finds those that are misspelt or misplaced.",
      keyTable(({ writer }) => writer === "People"),
      `These values, in any case, turn off \`surge\`, \`reboot-requested\`, \`maintenance\`, \`ignore\` and \`no-reap\`:\n${NO_WORDS.map(code).join(", ")}.`,
      "## Marks that Rota sets",
      "The taints are `PreferNoSchedule`, and follow the policy's `taintPolicy`. A mark that someone else had set stays.",
      keyTable(({ writer, isPublic }) => writer !== "People" && isPublic === true),
      "## Rota's records",
      "Do not edit these annotations and labels. [keys.ts](../../shared/api/keys.ts) says what each holds.",
      recordList(),
    ),
  };
}
