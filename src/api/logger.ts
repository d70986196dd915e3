/** Messages are plain text. Never pass a password, or a config map that may hold one. */
export interface Logger {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}
