/** Where Penstock's replies are meant to differ from the JVM's. A test that names one checks both sides of it. */
export const DIFFERENCES = {
  nullsKept: 'A null stays null by default, where the JVM writes the default of its field.',
  ownTimeUnit: "Debezium's times are read in their own unit by default, where the JVM reads them as milliseconds",
  lettersExplained: 'Dead letters say where and why their records failed by default, where the JVM adds no headers',
  clientMistake: "4xx where the JVM answers 500 to a client's mistake",
  labelledErrors: 'every error is labelled as JSON, and a 405 lists the methods allowed',
  refusedEarlier: 'refused at validation, where the JVM accepts the config and then fails the task',
  oneErrorEach: 'a bad key gives one error, and no second one that follows from it',
  keyAtFault: 'an error is reported on the key to change, where the JVM picks database.hostname or topics',
  olderRoute: 'a route that Kafka 4.0 dropped is kept for older clients',
  anyName: 'a connector can be addressed whatever its name',
  shortNestedNames: 'a nested class such as Cast$Key answers to its name without the package',
  alwaysDefined: 'an error on an undeclared key comes with a definition, never with null',
  valuesEchoed: "a connector's own keys are echoed with their values, where Debezium gives null",
  policyAlwaysHolds: 'the override policy also covers a client that the JVM would not create for this connector',
};
