// Parts of the replies about plugins, for comparing.

/** Our documentation is in our own words, and the hints for laying out a form follow from a key's type and place. */
export function meaning(definition) {
  const { documentation, width, order_in_group: order } = definition;
  return { ...definition, documentation: typeof documentation, width: typeof width, order_in_group: typeof order };
}

/** A plugin's own keys are also grouped, ranked and labelled in our own way. */
export const contract = ({ name, type, required, default_value }) => ({ name, type, required, default_value });

export const byName = (a, b) => (a.name < b.name ? -1 : 1);
export const commonKeys = (definitions) => definitions.slice(definitions.findIndex(({ name }) => name === 'name'));
export const entryOf = ({ configs }, key) => configs.find(({ value }) => value?.name === key);
const withErrors = ({ configs }) => configs.filter(({ value }) => value?.errors.length > 0).map(({ value }) => value);
export const keysWithErrors = (validation) =>
  withErrors(validation)
    .map(({ name }) => name)
    .sort();
export const errorCounts = (validation) =>
  Object.fromEntries(withErrors(validation).map(({ name, errors }) => [name, errors.length]));
export const firstErrors = (validation) =>
  withErrors(validation)
    .map(({ errors }) => errors[0])
    .sort();
