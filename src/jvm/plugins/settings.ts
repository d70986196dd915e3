import {
  type Config,
  type ConfigProblem,
  type Declarations,
  Setting,
  type SettingsDefinition,
} from '../../api/index.js';
import type { SettingType } from '../../api/setting.js';
import { withTimeout } from '../../support/waiting.js';
import { jvmError } from '../error-codes.js';
import { type JavaAccess, JavaSession, type WriteBody } from '../host/session.js';
import type { WireReader } from '../wire/reader.js';
import type { JavaPlugin } from './java-plugin.js';

/** This is below the limit of a connector's call, so that the caller hears which plugin was slow. */
const ANSWER_TIMEOUT_MS = 55_000;

// These are Connect's REST shapes, with their fields in wire order.

export interface KeyDefinition {
  readonly name: string;
  readonly type: string;
  readonly required: boolean;
  readonly default_value: string | null;
  readonly importance: string;
  readonly documentation: string;
  readonly group: string | null;
  readonly order_in_group: number;
  readonly width: string;
  readonly display_name: string;
  readonly dependents: readonly string[];
}

export interface KeyValue {
  readonly name: string;
  readonly value: string | null;
  readonly recommended_values: readonly string[];
  readonly errors: readonly string[];
  readonly visible: boolean;
}

/** Asks in a session of its own, which is closed when the time is up. That interrupts a plugin that hangs. */
export function askPlugin(
  access: JavaAccess,
  { className }: JavaPlugin,
  connector: string,
  method: string,
  write: WriteBody,
): Promise<WireReader> {
  const tooSlow = (): Error =>
    jvmError.JAVA_PLUGIN_TIMEOUT(`${className} did not answer within ${ANSWER_TIMEOUT_MS} ms.`);
  return withTimeout(ANSWER_TIMEOUT_MS, tooSlow, (signal) =>
    JavaSession.callOnce(access, connector, method, write, signal),
  );
}

const naming =
  ({ kind, location, className }: JavaPlugin) =>
  (out: Parameters<WriteBody>[0]) =>
    out.string(kind).string(location).string(className);

function declare({ type, required, default_value, documentation }: KeyDefinition): Setting<string> {
  const traits = { type: type as SettingType, defaultText: required ? undefined : default_value, doc: documentation };
  return new Setting(traits, (text) => text);
}

/** A Java plugin's `ConfigDef`. Only Java can judge a config by it, so `check` finds nothing and `validate` must be asked. */
export class JavaSettings implements SettingsDefinition {
  readonly declarations: Declarations;

  static async load(plugin: JavaPlugin, access: JavaAccess): Promise<JavaSettings> {
    const reply = await askPlugin(access, plugin, '', 'plugins.describe', naming(plugin));
    return new JavaSettings(plugin, access, reply.plain());
  }

  private constructor(
    private readonly plugin: JavaPlugin,
    private readonly access: JavaAccess,
    readonly keys: readonly KeyDefinition[],
  ) {
    this.declarations = Object.fromEntries(keys.map((key) => [key.name, declare(key)]));
  }

  check(): ConfigProblem[] {
    return [];
  }

  /** A connector's own `validate` runs only with `mayConnect`. */
  async validate(config: Config, connector: string, mayConnect: boolean): Promise<KeyValue[]> {
    const { access, plugin } = this;
    const write: WriteBody = (out) => naming(plugin)(out).plain(config).bool(mayConnect);
    return (await askPlugin(access, plugin, connector, 'plugins.validate', write)).plain();
  }
}
