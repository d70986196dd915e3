FROM node:24-slim AS build
WORKDIR /opt/penstock
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/bundle-console.ts scripts/
COPY src src
COPY connectors connectors
RUN npm run build && npm prune --ignore-scripts --omit=dev --no-audit --no-fund

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /opt/penstock
COPY --from=build /opt/penstock/node_modules node_modules
COPY --from=build /opt/penstock/dist dist
COPY package.json LICENSE ./
COPY bin bin
RUN chmod +x bin/penstock.js && ln -s /opt/penstock/bin/penstock.js /usr/local/bin/penstock
# The image's "node" user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
# A worker listens on loopback by default, which no published port would reach.
ENV CONNECT_LISTENERS=http://:8083
EXPOSE 8083
# With no properties file for an argument, the worker reads CONNECT_* variables.
ENTRYPOINT ["penstock", "worker"]
