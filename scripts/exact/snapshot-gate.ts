import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../stack/ports.js';
import { ROW_MARK } from './writes.js';

/** A proxy in front of Postgres that can hold a snapshot up in mid-table, however few rows it has. */
export class SnapshotGate {
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));
  private readonly clients = new Set<Socket>();
  private readonly held = new Map<Socket, () => void>();
  private rowsLeft = Number.POSITIVE_INFINITY;

  constructor(private readonly postgresPort: number) {}

  get isHolding(): boolean {
    return this.held.size > 0;
  }

  /** Returns the port. */
  async listen(): Promise<number> {
    await once(this.server.listen(0, LOOPBACK), 'listening');
    return (this.server.address() as AddressInfo).port;
  }

  holdAfter(rows: number): void {
    this.rowsLeft = rows;
  }

  open(): void {
    this.rowsLeft = Number.POSITIVE_INFINITY;
    for (const release of this.held.values()) release();
    this.held.clear();
  }

  close(): void {
    this.server.close();
    for (const client of this.clients) client.destroy();
  }

  private accept(client: Socket): void {
    const postgres = connect({ host: LOOPBACK, port: this.postgresPort, noDelay: true });
    let streaming = false;
    this.clients.add(client);
    client.on('data', (chunk) => {
      streaming ||= chunk.includes('START_REPLICATION');
      postgres.write(chunk);
    });
    postgres.on('data', (chunk) => {
      const length = streaming ? chunk.length : this.admit(chunk);
      client.write(chunk.subarray(0, length));
      if (length === chunk.length) return;
      postgres.pause();
      this.held.set(client, () => {
        client.write(chunk.subarray(length));
        postgres.resume();
      });
    });
    // Each side's error is followed by its close, which the other side is told of.
    for (const socket of [client, postgres]) socket.on('error', () => {});
    postgres.on('close', () => client.end());
    client.on('close', () => {
      this.clients.delete(client);
      this.held.delete(client);
      postgres.destroySoon();
    });
  }

  /** How many of the bytes may pass. */
  private admit(chunk: Buffer): number {
    for (let at = chunk.indexOf(ROW_MARK); at >= 0; at = chunk.indexOf(ROW_MARK, at + 1)) {
      if (this.rowsLeft-- <= 0) return at;
    }
    return chunk.length;
  }
}
