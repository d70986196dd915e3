// What a plugin's `penstock/api` resolves to. It lies beside the resolver, in the bundle too.
export * from '../../api/index.js';
