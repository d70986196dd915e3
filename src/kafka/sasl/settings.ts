import { type ReadSettings, Settings, setting } from '../../api/index.js';
import { parseLoginModule } from './jaas.js';

const TOKEN_ENDPOINT_HANDLERS = [
  'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler',
  'org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler',
];

export const saslSettings = new Settings({
  'sasl.mechanism': setting.choice(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'GSSAPI'], {
    default: 'GSSAPI',
    doc: 'How to log in.',
  }),
  'sasl.jaas.config': setting
    .password({
      default: null,
      doc: 'The login module and its options. By default, `KafkaClient` in the JAAS file that `KAFKA_OPTS` names.',
    })
    .map(parseLoginModule),
  'sasl.kerberos.service.name': setting.string({ default: null, doc: "The first part of the brokers' principals." }),
  'sasl.oauthbearer.token.endpoint.url': setting.string({
    default: null,
    doc: 'Gives tokens for client credentials. A `file:` URL holds a token.',
  }),
  'sasl.oauthbearer.client.credentials.client.id': setting.string({
    default: null,
    doc: 'By default, the JAAS option `clientId`.',
  }),
  'sasl.oauthbearer.client.credentials.client.secret': setting.password({
    default: null,
    doc: 'By default, the JAAS option `clientSecret`.',
  }),
  'sasl.oauthbearer.scope': setting.string({ default: null, doc: 'By default, the JAAS option `scope`.' }),
  'sasl.oauthbearer.header.urlencode': setting.boolean({
    default: false,
    doc: 'URL-encodes the id and the secret in the request for a token.',
  }),
  'sasl.oauthbearer.jwt.retriever.class': setting.unsupported({
    harmless: ['Default', 'ClientCredentials', 'File'].map(
      (kind) => `org.apache.kafka.common.security.oauthbearer.${kind}JwtRetriever`,
    ),
    doc: 'Other ways to get a token, such as a signed assertion.',
  }),
  'sasl.login.callback.handler.class': setting.unsupported({
    harmless: TOKEN_ENDPOINT_HANDLERS,
    doc: "A Java class that gets credentials. Kafka's own `OAuthBearerLoginCallbackHandler` is accepted.",
  }),
  'sasl.client.callback.handler.class': setting.unsupported({ doc: 'A Java class that answers the broker.' }),
  'sasl.login.class': setting.unsupported({ doc: 'A Java class that logs in.' }),
});

export type SaslSettings = ReadSettings<typeof saslSettings>;
