import assert from "node:assert/strict";
import { eventually, laptop, paired, studio } from "../lab";
import { scenario, type Wall } from "../wall";

const before = `package auth

import "time"

const sessionLifetime = 24 * time.Hour

// Session is a signed-in person.
type Session struct {
	User    string
	Started time.Time
}

// New starts a session.
func New(user string) Session {
	return Session{User: user, Started: time.Now()}
}

// Valid reports whether the session still counts.
func (s Session) Valid() bool {
	return s.User != "" && time.Since(s.Started) < sessionLifetime
}
`;
const work = `sed -i 's/24 \\* time.Hour/30 * time.Minute/; s/s.User != "" && //' auth/session.go
git mv README.md GUIDE.md
echo '<img src=x onerror=alert(1)> Sessions end after half an hour.' >CHANGES.md
printf 'a\\0b' >logo.png
`;

/** With PICTURES set, saves the page in both themes. */
async function picture({ page }: Wall, name: string): Promise<void> {
  for (const colorScheme of process.env.PICTURES ? (["light", "dark"] as const) : []) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    await page.screenshot({ path: `${process.env.PICTURES}/review-${name}-${colorScheme}.png` });
  }
}

scenario("a remote agent's work is reviewed by keyboard and by mouse", async (wall) => {
  const { page } = wall;
  await paired();
  await wall.open("review");
  await wall.sees("Nothing waits for review");
  await studio.do("write", "projects/api/auth/session.go", before);
  await studio.do("write", "projects/api/test.sh", "#!/bin/sh\n");
  await studio.do("write", "work.sh", work);
  const sh = (dir: string, script: string) => studio.do("run", "sh", "-ec", `cd '${dir}'; ${script}`);
  await sh("projects/api", "git add .; git commit -qm sessions");
  const agent = await studio.start(
    "claude",
    "Shorten sessions",
    "@sh sh ~/work.sh && ./test.sh",
    "--branch",
    "short-sessions",
  );
  await studio.ctl("wait", agent.id, "--until", "approval");
  await studio.ctl("approve", agent.id);
  const hunk = (text: string) => page.locator(".hunk", { hasText: text });

  await wall.sees("Test passed");
  await wall.sees("after the last edit");
  await hunk("time.Minute").getByText("appeared with turn 1").waitFor();
  await wall.sees("<img src=x onerror=alert(1)>");
  assert.equal(await page.locator(".file-head b").first().textContent(), "auth/session.go");
  assert.deepEqual(await hunk("time.Minute").locator("mark").allTextContents(), ["24", "Hour", "30", "Minute"]);

  await page.keyboard.press("ArrowDown");
  await wall.press("review.note");
  await page.getByLabel("Note on auth/session.go:5").waitFor();
  await wall.typeLine("Read this from the settings");
  await wall.isAccessible();
  await picture(wall, "diff");
  await wall.press("review.nextHunk");
  await page.locator(".hunk[aria-current=true]", { hasText: "Valid()" }).waitFor();
  await wall.press("review.reject");
  await hunk("Valid()").waitFor({ state: "detached" });
  assert.match(await sh(agent.dir, "cat auth/session.go"), /s.User != ""/);
  await wall.button("Undo").click();
  await wall.button("Reject", hunk("Valid()")).click();
  await hunk("Valid()").waitFor({ state: "detached" });
  await wall.sees("before the last edit");

  await hunk("half an hour").getByRole("checkbox").click();
  await wall.button("Accept picked").click();
  await sh(agent.dir, "echo Unread. >>CHANGES.md");
  await wall.typeLine("Describe the change");
  await wall.sees("The diff has changed since it was read");
  await wall.button("Accept", hunk("Unread.")).click();
  await page.getByLabel("Commit message").waitFor();
  await wall.typeLine("Describe the change");
  await hunk("Unread.").waitFor({ state: "detached" });
  assert.equal(await sh(agent.dir, "git show --format=%s --name-only"), "Describe the change\n\nCHANGES.md\n");

  await page.reload();
  await wall.button("Send 1 note").click();
  await wall.button("Send").click();
  await eventually(async () =>
    assert.match(await laptop.ctl("screen", agent.id), /session.go:5[\s\S]*from the settings/),
  );
  await laptop.ctl("wait", agent.id, "--until", "done");
  await page.setViewportSize({ width: 390, height: 760 });
  await picture(wall, "phone");
  await page.setViewportSize({ width: 1440, height: 900 });

  await page.getByRole("region", { name: "Diff" }).focus();
  await wall.press("review.acceptAll");
  await page.getByLabel("Commit message").press("Enter");
  await wall.button("Merge into main").waitFor();
  await wall.isAccessible();
  await picture(wall, "finished");
  await wall.press("review.merge");
  await wall.button("Merge").click();
  await wall.sees("Merged short-sessions into main");
  assert.match(await sh("projects/api", "cat auth/session.go"), /30 \* time.Minute[\s\S]*s.User != ""/);
});
