import { kafkaError } from '../protocol/error-codes.js';

export const tooLarge = (maxBytes: number): Error =>
  kafkaError.KAFKA_BATCH_TOO_LARGE(
    `It holds more than ${maxBytes} bytes of records. If the worker has the memory, raise consumer.override.penstock.max.batch.bytes`,
  );

export function requireAtMost(bytes: number, maxBytes: number): void {
  if (bytes > maxBytes) throw tooLarge(maxBytes);
}
