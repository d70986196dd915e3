import {
  type Config,
  type ConnectRecord,
  DataError,
  type Logger,
  messageOf,
  type Transformation,
  withPrefix,
} from '../../api/index.js';
import type { PluginsByKind } from '../../api/plugins.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { conditionSettings } from '../../config/validation/inspection.js';

export class TransformError extends DataError {
  constructor(
    alias: string,
    readonly className: string,
    cause: unknown,
  ) {
    super(`The transform ${alias} (${className}) failed: ${messageOf(cause)}`, { cause });
  }
}

async function loadStage<Kind extends 'transformation' | 'predicate'>(
  catalog: PluginCatalog,
  kind: Kind,
  config: Config,
): Promise<PluginsByKind[Kind]> {
  return catalog.require(kind, config.type ?? '').load();
}

async function createStage(
  catalog: PluginCatalog,
  connector: Config,
  name: string,
  log: Logger,
): Promise<Transformation> {
  const config = withPrefix(connector, `transforms.${name}.`);
  const transform = (await loadStage(catalog, 'transformation', config)).create(config, { log });
  const { predicate: predicateName, negate } = conditionSettings.read(config);
  const predicateConfig = withPrefix(connector, `predicates.${predicateName}.`);
  const holds = predicateName ? (await loadStage(catalog, 'predicate', predicateConfig)).create(predicateConfig) : null;
  return (record) => {
    try {
      return holds === null || holds(record) !== negate ? transform(record) : record;
    } catch (error) {
      throw new TransformError(name, config.type ?? '', error);
    }
  };
}

/** The connector's transforms, in order, as one. */
export async function createTransformChain(
  catalog: PluginCatalog,
  connector: Config,
  names: readonly string[],
  log: Logger,
): Promise<Transformation> {
  const stages = await Promise.all(names.map((name) => createStage(catalog, connector, name, log)));
  return (original) => {
    let record: ConnectRecord | null = original;
    for (const stage of stages) {
      record = stage(record);
      // A broadcast that has lost its value says nothing, and would be taken for a tombstone.
      if (record === null || (record.value === null && original.broadcast)) return null;
    }
    return record;
  };
}
