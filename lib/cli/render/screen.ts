// Lays out the live view of `run` and `status --watch`, so that it fits the terminal.
import type { HistoryEntry, InstanceView, Status } from '../../protocol/api.ts';
import { renderEntry } from './history.ts';
import type { Display } from './display.ts';
import { renderProblems } from './problems.ts';
import { renderHeadline, renderInstances, renderRegistry, renderRoles, stack } from './status.ts';
import { clip, linesOf, plural } from './text.ts';

/** The most entries of history on the screen. */
export const RECENT_ENTRIES = 6;

/** All that one frame shows. */
export interface Scene {
  status: Status;
  instances: InstanceView[];
  recent: HistoryEntry[];
  footer: readonly string[];
  /** Why the server cannot be reached, in which case the rest may be out of date. */
  outage?: string;
}

/**
 * Returns one frame. Room goes first to problems and roles, then to the footer, the instances and
 * history.
 */
export function renderScreen(scene: Scene, display: Display): string[] {
  const { status, outage } = scene;
  const { red, dim } = display.colours;
  // The cursor takes the last line. A frame that scrolled could not be redrawn in place.
  const height = Math.max(1, display.height - 1);
  const head = [
    renderHeadline(status, display),
    ...linesOf(outage ?? '').map((line) => `${red('!')} ${line} Trying again.`),
  ];
  const roomAfter = (...sections: (readonly string[])[]): number =>
    height - stack(sections).length - 1;
  const shorten = (lines: string[], room: number): string[] => {
    if (lines.length <= room) return lines;
    const kept = lines.slice(0, Math.max(1, room - 1));
    const more = dim(`… and ${plural(lines.length - kept.length, 'more line')}`);
    return room < 2 ? lines.slice(0, Math.max(0, room)) : [...kept, more];
  };

  const footer = scene.footer.length < height / 2 ? scene.footer : [];
  const allRoles = stack([renderRoles(status, display), renderRegistry(status, display)]);
  const half = Math.floor(roomAfter(head, footer) / 2);
  const problemRoom = Math.max(half, roomAfter(head, allRoles, footer));
  const withTails = renderProblems(status, display);
  const problems = shorten(
    withTails.length <= problemRoom ? withTails : renderProblems(status, display, 1),
    problemRoom,
  );
  const roles = shorten(allRoles, roomAfter(head, problems, footer));
  const top = stack([head, problems, roles]);

  const allInstances = renderInstances(scene.instances, display);
  const instances = allInstances.length <= roomAfter(top, footer) ? allInstances : [];
  const entryRoom = Math.min(RECENT_ENTRIES, roomAfter(top, instances, footer));
  const recent = (entryRoom > 0 ? scene.recent.slice(-entryRoom) : []).flatMap((entry) =>
    renderEntry(entry, display).slice(0, 1),
  );
  return stack([top, instances, recent, footer])
    .slice(0, height)
    .map((line) => clip(line, display.width));
}
