// What a verification is asked, and what it finds.

export interface VerifyRequest {
  /** The sink whose destination is compared with the tables. Null compares the topics with them. */
  readonly copy: string | null;
  /** Whether the source sends again what differs. */
  readonly repair: boolean;
  /** Empty to compare all the connector's topics. */
  readonly topics: readonly string[];
  /** Columns that are changed on purpose, as `column` or `table.column`. */
  readonly ignore: readonly string[];
  /** How long the connectors may take to catch up. Null allows two flush intervals and a minute. */
  readonly waitSeconds: number | null;
}

export interface Differences {
  count: number;
  /** `fields` names the fields or columns that differ. */
  readonly examples: { readonly key: string; readonly fields?: readonly string[] }[];
}

export interface SnapshotOrderFindings {
  readonly table: string;
  /** The table's snapshot records whose rows have not changed since. */
  readonly checked: number;
  /** Records that sort before the one that they follow in their partition. */
  readonly outOfOrder: number;
  readonly firstOutOfOrder: { readonly partition: number; readonly offset: number } | null;
  /** Rows that a snapshot sent more than once. */
  readonly repeated: number;
}

/** The findings for one topic, or for one table of a copy. */
export interface TopicFindings {
  readonly topic: string;
  /** The source's tables. */
  readonly tables: readonly string[];
  /** The destination's table, if a copy was compared. */
  readonly copyTable?: string;
  /** If this is set, the counts are zero. */
  readonly notCompared: string | null;
  readonly rows: number;
  /** Rows that only the source has. */
  readonly missing: Differences;
  readonly extra: Differences;
  readonly different: Differences;
  /** Rows that were written so often that the two sides were never seen to agree, nor to stay apart. */
  readonly undecided: Differences;
  /** Set if a repair was tried. `missing`, `extra` and `different` are from before it, and `remaining` is their sum after it. */
  readonly repair?: { readonly sent: number; readonly remaining: number };
  /** One for each sorted table. Empty for a copy. */
  readonly order: readonly SnapshotOrderFindings[];
  readonly notes: readonly string[];
}

export interface VerifyFindings {
  readonly topics: readonly TopicFindings[];
  /** True if a connector did not catch up, so that the differences may be no more than its lag. */
  readonly isBehind: boolean;
}

export type Verdict = 'same' | 'repaired' | 'different' | 'unknown';

export interface VerifyReport extends VerifyFindings {
  readonly verdict: Verdict;
  /** The verdict in a sentence or two. */
  readonly conclusion: string;
}
