import type { ConfigValidation } from '../config/validation/descriptions.js';
import type { Preview } from '../tools/preview/preview.js';
import { call } from './api.js';
import { browser, div, type Element, element, errorBox, labelled } from './dom.js';
import { SettingFields } from './fields.js';
import { sampleView } from './sample-view.js';

const PREVIEW_RECORDS = 3;

const previewHint = (): Element =>
  element(
    'p',
    { class: 'soft sample' },
    "A preview shows a source's first records as they would reach Kafka, and creates nothing.",
  );

function validationSummary({ configs }: ConfigValidation, isMissing: (name: string) => boolean): Element {
  const faulty = configs.filter(({ value }) => value.errors.length > 0).map(({ value }) => value.name);
  const line = (tone: string, lead: string, names: readonly string[]): Element | false =>
    names.length > 0 && div(tone, `${lead}: ${names.join(', ')}`);
  if (faulty.length === 0) return div('working', 'The config is valid.');
  const wrong = faulty.filter((name) => !isMissing(name));
  return element('div', {}, line('error', 'To correct', wrong), line('soft', 'To fill in', faulty.filter(isMissing)));
}

/**
 * The form validates when a field is left, not at each keystroke, or a half-typed password would be tried on the
 * database.
 */
class ConnectorForm {
  private readonly plugin: Element = element('select', { id: 'plugin', change: () => this.choosePlugin() });
  private readonly search: Element = element('input', {
    id: 'search',
    type: 'search',
    placeholder: 'Such as snapshot or transforms',
    input: () => this.fields.filter(this.search.value),
  });
  private readonly extras: Element = element('textarea', {
    id: 'extras',
    rows: 3,
    placeholder: 'key=value, one a line',
    change: () => void this.validate(),
  });
  private readonly settings = element('div', {});
  private readonly summary = element('div', { role: 'status', class: 'soft' }, 'Choose a connector type.');
  private readonly result = element('div', {}, previewHint());
  private fields: SettingFields = new SettingFields(() => void this.validate());
  private validations = 0;

  async open(view: Element): Promise<void> {
    const plugins = await call<{ class: string; type: string }[]>('GET', '/connector-plugins');
    this.plugin.append(
      element('option', { value: '' }, 'Choose…'),
      ...plugins.map((one) => element('option', { value: one.class }, `${one.class} (${one.type})`)),
    );
    const inputs = [
      labelled('plugin', 'Connector type', this.plugin),
      labelled('search', 'Find a setting', this.search),
      this.settings,
      labelled('extras', 'Further settings', this.extras),
    ];
    const buttons = [
      this.button('Preview', '', () => this.preview()),
      this.button('Create', 'primary', () => this.create()),
    ];
    const outcome = div('card sticky', div('outcome', this.summary, div('buttons push', ...buttons)), this.result);
    view.append(element('h3', {}, 'New connector'), div('split form', div('card', ...inputs), outcome));
  }

  private config(): Record<string, string> {
    const lines = this.extras.value.split('\n').filter((line) => line.trim() !== '');
    const extras = lines.map((line, index) => {
      const equals = line.indexOf('=');
      if (equals < 1) throw new Error(`Entry ${index + 1} of the further settings is not key=value.`);
      return [line.slice(0, equals).trim(), line.slice(equals + 1).trim()];
    });
    return { ...Object.fromEntries(extras), ...this.fields.values(), 'connector.class': this.plugin.value };
  }

  private choosePlugin(): void {
    this.fields = new SettingFields(() => void this.validate());
    this.settings.replaceChildren(this.fields.view);
    this.result.replaceChildren(previewHint());
    void this.validate();
  }

  private async validate(): Promise<void> {
    const turn = ++this.validations;
    this.summary.replaceChildren(this.plugin.value ? 'Checking…' : 'Choose a connector type.');
    if (!this.plugin.value) return;
    try {
      const path = `/connector-plugins/${encodeURIComponent(this.plugin.value)}/config/validate`;
      const validation = await call<ConfigValidation>('PUT', path, this.config());
      if (turn !== this.validations) return;
      this.fields.define(validation);
      this.fields.filter(this.search.value);
      this.summary.replaceChildren(validationSummary(validation, (name) => this.fields.isMissing(name)));
    } catch (error) {
      if (turn === this.validations) this.summary.replaceChildren(errorBox(error));
    }
  }

  private button(label: string, style: string, work: () => Promise<Element[]>): Element {
    const click = async (): Promise<void> => {
      button.disabled = true;
      this.result.replaceChildren(element('p', { class: 'soft' }, 'Working…'));
      this.result.replaceChildren(...(await work().catch((error: unknown) => [errorBox(error)])));
      button.disabled = false;
    };
    const button: Element = element('button', { class: style, click: () => void click() }, label);
    return button;
  }

  private async preview(): Promise<Element[]> {
    const { records, notes } = await call<Preview>('POST', `/penstock/preview?limit=${PREVIEW_RECORDS}`, this.config());
    return [
      ...records.map(sampleView),
      ...[...notes, 'Nothing was created.'].map((note) => element('p', { class: 'soft' }, note)),
    ];
  }

  private async create(): Promise<Element[]> {
    const config = this.config();
    await call('POST', '/connectors', { name: config.name, config });
    browser.location.hash = '';
    return [];
  }
}

export function newConnectorForm(): Element {
  const view = element('main', {});
  new ConnectorForm().open(view).catch((error: unknown) => view.append(errorBox(error)));
  return view;
}
