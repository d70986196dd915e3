# The plain image is the default. `docker build --target java .` gives one that also runs Java plugins.
FROM node:24-slim AS build
WORKDIR /opt/penstock
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
COPY connectors connectors
COPY scripts scripts
RUN npm run build && npm prune --ignore-scripts --omit=dev --no-audit --no-fund

FROM node:24-slim AS plain
ENV NODE_ENV=production
WORKDIR /opt/penstock
COPY --from=build /opt/penstock/node_modules node_modules
COPY --from=build /opt/penstock/dist/bundle dist/bundle
COPY --from=build /opt/penstock/dist/src dist/src
COPY --from=build /opt/penstock/dist/connectors dist/connectors
COPY package.json LICENSE ./
COPY bin bin
COPY java-host java-host
RUN chmod +x bin/penstock.js && ln -s /opt/penstock/bin/penstock.js /usr/local/bin/penstock
# The image's "node" user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
# A worker listens on loopback by default, which no published port would reach.
ENV CONNECT_LISTENERS=http://:8083
EXPOSE 8083
# With no properties file for an argument, the worker reads CONNECT_* variables.
ENTRYPOINT ["penstock", "worker"]

FROM apache/kafka:4.4.0 AS kafka

FROM build AS build-java
RUN apt-get update && apt-get install -y --no-install-recommends default-jdk-headless
COPY --from=kafka /opt/kafka/libs /opt/kafka/libs
COPY java-host java-host
RUN KAFKA_HOME=/opt/kafka node dist/scripts/java-host/build.js && test -d dist/java-host

FROM plain AS java
USER 0:0
RUN apt-get update && apt-get install -y --no-install-recommends default-jre-headless && rm -rf /var/lib/apt/lists/* \
  && mkdir /opt/plugins
COPY --from=kafka /opt/kafka/libs /opt/kafka/libs
COPY --from=build-java /opt/penstock/dist/java-host dist/java-host
USER 1000:1000
ENV KAFKA_HOME=/opt/kafka CONNECT_PLUGIN_PATH=/opt/plugins

FROM plain
