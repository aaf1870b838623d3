const SHORTEST = 0.1; // seconds

/** A video's marks, in order of time and never overlapping. One may be `open`: it has a start, and no end yet. */
export class Marks {
  #before = [];

  constructor(list, open = null) {
    this.list = list;
    this.open = open;
  }

  /** Call it before each change that is to be undone as one. */
  remember() {
    this.#before.push(structuredClone([this.list, this.open]));
  }

  undo() {
    if (this.#before.length) [this.list, this.open] = this.#before.pop();
  }

  begin(step, start) {
    this.open = { step, start };
  }

  /** The new mark, if it has a length. Others give way to it. */
  finish(end) {
    if (!this.open || end < this.open.start + SHORTEST) return null;
    const mark = { ...this.open, end, box: null, doubt: null };
    this.list.push(mark);
    this.open = null;
    this.#makeRoom(mark);
    return mark;
  }

  /** Move a mark's "start" or "end". It pushes its neighbour's edge, but never swallows that mark. */
  move(mark, edge, time) {
    const at = this.list.indexOf(mark), [before, after] = [this.list[at - 1], this.list[at + 1]];
    if (edge === "start") mark.start = Math.min(Math.max(time, before ? before.start + SHORTEST : 0), mark.end - SHORTEST);
    else mark.end = Math.max(Math.min(time, after ? after.end - SHORTEST : Infinity), mark.start + SHORTEST);
    mark.doubt = null;
    if (edge === "end") mark.part = null; // it was drawn on another picture, and must fit closely
    this.#makeRoom(mark);
  }

  remove(mark) {
    this.list = this.list.filter((each) => each !== mark);
  }

  #makeRoom(mark) {
    for (const other of this.list) {
      if (other === mark || other.end <= mark.start || other.start >= mark.end) continue;
      // A proposal that missed a step has given its time to the next, whose end is still right.
      if (other.end > mark.end) other.start = mark.end;
      else Object.assign(other, { end: Math.max(mark.start, other.start), part: null });
    }
    this.list = this.list.filter((each) => each.end - each.start > SHORTEST / 2).sort((one, other) => one.start - other.start);
  }
}
