import { type Config, DataError, type Logger, messageOf, type Transformation, withPrefix } from '../../api/index.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { conditionSettings } from '../../config/validation/inspection.js';
import { runtimeError } from '../error-codes.js';

/** One entry of a connector's `transforms`, together with its predicate. */
export interface TransformStage {
  readonly alias: string;
  readonly className: string;
  readonly apply: Transformation;
}

export class TransformError extends DataError {
  constructor(
    alias: string,
    readonly className: string,
    cause: unknown,
  ) {
    const message = `The transform ${alias} (${className}) failed: ${messageOf(cause)}`;
    super(message, { ...runtimeError.codes.TRANSFORM_FAILED, cause });
  }
}

export async function createStage(
  catalog: PluginCatalog,
  connector: Config,
  alias: string,
  log: Logger,
): Promise<TransformStage> {
  const config = withPrefix(connector, `transforms.${alias}.`);
  const className = config.type ?? '';
  const transform = (await catalog.require('transformation', className).load()).create(config, { log });
  const { predicate, negate } = conditionSettings.read(config);
  const predicateConfig = withPrefix(connector, `predicates.${predicate}.`);
  const holds = predicate
    ? (await catalog.require('predicate', predicateConfig.type ?? '').load()).create(predicateConfig)
    : null;
  const apply: Transformation = (record) => {
    try {
      return holds === null || holds(record) !== negate ? transform(record) : record;
    } catch (error) {
      throw new TransformError(alias, className, error);
    }
  };
  return { alias, className, apply };
}
