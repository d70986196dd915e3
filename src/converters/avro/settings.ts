import { type ReadSettings, Settings, setting, splitList } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';

const STRATEGIES = ['TopicNameStrategy', 'RecordNameStrategy', 'TopicRecordNameStrategy'] as const;
const SERIALIZERS = 'io.confluent.kafka.serializers';

function parseUrls(text: string): URL[] {
  const urls = splitList(text);
  if (urls.length === 0 || !urls.every((url) => /^https?:\/\//i.test(url) && URL.canParse(url))) {
    throw commonError.INVALID_SETTING('Expected URLs that start with http:// or https://, separated by commas');
  }
  return urls.map((url) => new URL(url));
}

const strategy = (role: string) =>
  setting
    .className({
      default: `${SERIALIZERS}.subject.TopicNameStrategy`,
      doc: `How the subject of a ${role} is named. RecordNameStrategy and TopicRecordNameStrategy of the same package also work.`,
    })
    .map((name) => {
      const found = STRATEGIES.find((each) => name === `${SERIALIZERS}.subject.${each}`);
      if (!found)
        throw commonError.INVALID_SETTING(`Expected ${SERIALIZERS}.subject. and one of ${STRATEGIES.join(', ')}`);
      return found;
    });

const off = (doc: string) => setting.boolean({ default: false, doc });
const secret = (doc: string, ...aliases: string[]) => setting.password({ default: null, doc, aliases });
const text = (doc: string) => setting.string({ default: null, doc });
const storeType = (doc: string) => setting.choice(['PEM', 'PKCS12'], { default: null, doc });

/** The keys that are not implemented, each with the values that Penstock's behaviour already matches. */
const UNSUPPORTED: Readonly<Record<string, readonly string[]>> = {
  'use.latest.version': ['false'],
  'use.latest.with.metadata': [],
  'use.schema.id': ['-1'],
  'generalized.sum.type.support': ['false'],
  'allow.optional.map.keys': ['false'],
  'discard.type.doc.default': ['false'],
  'flatten.singleton.unions': ['true'],
  'schema.reflection': ['false'],
  'schema.format': [],
  'specific.avro.reader': ['false'],
  'avro.use.logical.type.converters': ['false'],
  'context.name.strategy': [`${SERIALIZERS}.context.NullContextNameStrategy`],
  'key.schema.id.serializer': [`${SERIALIZERS}.schema.id.PrefixSchemaIdSerializer`],
  'value.schema.id.serializer': [`${SERIALIZERS}.schema.id.PrefixSchemaIdSerializer`],
  'key.schema.id.deserializer': [`${SERIALIZERS}.schema.id.PrefixSchemaIdDeserializer`],
  'value.schema.id.deserializer': [`${SERIALIZERS}.schema.id.PrefixSchemaIdDeserializer`],
  'rule.executors': [],
  'rule.actions': [],
  'proxy.host': [],
  'bearer.auth.issuer.endpoint.url': [],
  'bearer.auth.custom.provider.class': [],
  'schema.registry.ssl.engine.factory.class': [],
  'schema.registry.ssl.cipher.suites': [],
};

const refused = Object.entries(UNSUPPORTED).map(([key, harmless]) => [
  key,
  setting.unsupported({ doc: 'Not implemented.', harmless }),
]);

export const settings = new Settings({
  // A URL may hold a password.
  'schema.registry.url': setting
    .password({ importance: 'HIGH', doc: 'The URLs of the registry, separated by commas and tried in turn.' })
    .map(parseUrls),
  'auto.register.schemas': setting.boolean({
    default: true,
    doc: 'Registers each schema. When false, it must be in the registry already.',
  }),
  'normalize.schemas': off('Has the registry normalize a schema before it registers or looks it up.'),
  'key.subject.name.strategy': strategy('key'),
  'value.subject.name.strategy': strategy('value'),
  'connect.meta.data': setting.boolean({
    default: true,
    doc: "Writes Connect's type names, versions and parameters into the schema, as `connect.*` properties.",
  }),
  'enhanced.avro.schema.support': off('Writes enums back as enums, and gives the fields of a union full names.'),
  'scrub.invalid.names': off('Repairs names that Avro does not allow, so that `a+b` becomes `a_2Bb`.'),
  'ignore.default.for.nullables': setting.boolean({
    default: true,
    doc: "Writes a null in an optional field as null, even if it has a default. Confluent's default is false.",
  }),
  'schemas.cache.config': setting.int({ default: 1000, min: 1, doc: 'How many answers of the registry to keep.' }),
  'missing.schema.wait.ms': setting.int({
    default: 10_000,
    min: 0,
    doc: 'How long the registry must go on saying that it lacks a schema before the record fails.',
  }),
  'http.connect.timeout.ms': setting.int({
    default: 60_000,
    min: 1,
    doc: 'A request to the registry may take the sum of this and `http.read.timeout.ms`.',
  }),
  'http.read.timeout.ms': setting.int({
    default: 60_000,
    min: 1,
    doc: 'A request to the registry may take the sum of this and `http.connect.timeout.ms`.',
  }),
  'basic.auth.credentials.source': setting.choice(['URL', 'USER_INFO'], {
    default: 'URL',
    aliases: ['schema.registry.basic.auth.credentials.source'],
    doc: 'Whether the user and password are in the URL or in `basic.auth.user.info`.',
  }),
  'basic.auth.user.info': secret('`user:password`.', 'schema.registry.basic.auth.user.info'),
  'bearer.auth.credentials.source': setting.choice(['STATIC_TOKEN'], { default: null, doc: 'Where the token is.' }),
  'bearer.auth.token': secret('A bearer token.'),
  'bearer.auth.logical.cluster': text('Sent as the header `target-sr-cluster`.'),
  'bearer.auth.identity.pool.id': text('Sent as the header `Confluent-Identity-Pool-Id`.'),
  'schema.registry.ssl.truststore.type': setting.choice(['PEM'], { default: null, doc: 'Only PEM is read.' }),
  'schema.registry.ssl.truststore.location': text('A PEM file of the authorities to trust.'),
  'schema.registry.ssl.truststore.certificates': secret('The authorities to trust, as PEM text.'),
  'schema.registry.ssl.keystore.type': storeType('The format of the key store, which is also seen from the file.'),
  'schema.registry.ssl.keystore.location': text("A PEM or PKCS12 file of the client's key and certificates."),
  'schema.registry.ssl.keystore.password': secret('The password of a PKCS12 key store.'),
  'schema.registry.ssl.keystore.key': secret("The client's key, as PEM text."),
  'schema.registry.ssl.keystore.certificate.chain': secret("The client's certificates, as PEM text."),
  'schema.registry.ssl.key.password': secret('The password of a PEM key.'),
  'schema.registry.ssl.endpoint.identification.algorithm': setting.string({
    default: 'https',
    doc: "When empty, the host name in the registry's certificate is not checked.",
  }),
  ...(Object.fromEntries(refused) as Record<never, never>),
});

export type AvroSettings = ReadSettings<typeof settings>;
