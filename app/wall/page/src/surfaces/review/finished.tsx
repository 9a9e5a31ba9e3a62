import { CircleCheck, GitMerge } from "icons";
import type { Diff } from "../../api";
import { chordFor, run } from "../../commands/registry";
import { Button, Empty } from "../../ui/controls";

/** Stands for an empty diff, and offers the step that follows. */
export function Finished({ diff }: { diff: Diff }) {
  return (
    <Empty icon={CircleCheck} title="Nothing is left to review">
      {diff.uncommitted ? (
        <>
          <p>Commits on {diff.branch} still hold changes that were rejected or undone.</p>
          <Button kind="primary" chord={chordFor("review.acceptAll")} onClick={() => run("review.acceptAll")}>
            Commit their removal
          </Button>
        </>
      ) : (
        diff.mergeInto && (
          <Button kind="primary" icon={GitMerge} chord={chordFor("review.merge")} onClick={() => run("review.merge")}>
            Merge into {diff.mergeInto}
          </Button>
        )
      )}
    </Empty>
  );
}
