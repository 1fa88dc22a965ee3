import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { REPO_ROOT } from "../rig/binaries.ts";

const PAGES = [
  ...readdirSync(REPO_ROOT).map((name) => join(REPO_ROOT, name)),
  ...["docs", "manifests", "test"].flatMap((folder) =>
    readdirSync(join(REPO_ROOT, folder), { recursive: true }).map((name) => join(REPO_ROOT, folder, String(name))),
  ),
].filter((path) => path.endsWith(".md"));

const proseOf = (page) => readFileSync(page, "utf8").replace(/^ *```.*?^ *```/gms, "");

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test("every relative link and anchor in the Markdown files resolves", () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?![a-z]+:)([^)\s]+)\)/g)].map(([, link]) => ({ page, link })),
  );
  expect(links).toContainEqual({ page: join(REPO_ROOT, "README.md"), link: "docs/install.md" });
  expect(links.filter(({ page, link }) => !resolves(page, link))).toEqual([]);
});
