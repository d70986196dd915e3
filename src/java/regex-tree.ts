import type { RegexNode } from './regex-parser.js';

/** The node and everything in it. */
export function descendants(node: RegexNode): RegexNode[] {
  if ('items' in node) return [node, ...node.items.flatMap(descendants)];
  return 'body' in node ? [node, ...descendants(node.body)] : [node];
}

export function groupsIn(node: RegexNode): number[] {
  return descendants(node).flatMap((inner) => (inner.kind === 'capture' ? [inner.group] : []));
}

export function canBeEmpty(node: RegexNode): boolean {
  switch (node.kind) {
    case 'character':
      return false;
    case 'sequence':
      return node.items.every(canBeEmpty);
    case 'choice':
      return node.items.some(canBeEmpty);
    case 'repeat':
      return node.min === 0 || canBeEmpty(node.body);
    case 'capture':
    case 'atomic':
      return canBeEmpty(node.body);
    default:
      return true;
  }
}

/** The groups that have captured whenever the node has matched. */
export function certainGroups(node: RegexNode): number[] {
  switch (node.kind) {
    case 'capture':
      return [node.group, ...certainGroups(node.body)];
    case 'sequence':
      return node.items.flatMap(certainGroups);
    case 'repeat':
      return node.min > 0 ? certainGroups(node.body) : [];
    default:
      return [];
  }
}

/**
 * The groups whose text may differ from Java's although the match is the same. Java keeps what an earlier round of
 * a repetition or an abandoned lookahead captured, and lets a last round match nothing; JavaScript does neither.
 */
export function unreliableGroups(tree: RegexNode): Set<number> {
  const groups = descendants(tree).flatMap((node) => {
    if (node.kind === 'look') return groupsIn(node);
    if (node.kind !== 'repeat') return [];
    // Whether such a round is tried first also decides what is left for the groups around it.
    if (canBeEmpty(node.body) && prefersEmpty(node.body)) return [0, ...groupsIn(tree)];
    if (node.max <= 1) return [];
    const outermost = node.body.kind === 'capture' && !canBeEmpty(node.body) ? node.body.group : null;
    return groupsIn(node).filter((group) => group !== outermost);
  });
  return new Set(groups);
}

function prefersEmpty(node: RegexNode): boolean {
  return descendants(node).some(
    (inner) =>
      (inner.kind === 'repeat' && inner.mode === 'lazy') ||
      (inner.kind === 'choice' && inner.items.slice(0, -1).some(canBeEmpty)),
  );
}
