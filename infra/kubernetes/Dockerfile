# The image for sidecar.yaml. No test builds it. From the root of the repository:
#
#   docker build -f infra/kubernetes/Dockerfile -t registry.example.com/herdwick:0.1.0 .
FROM node:20-slim AS build
WORKDIR /opt/herdwick
COPY package.json package-lock.json ./
# Every native dependency ships its binary, so none needs an install script.
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY infra/build.js infra/
COPY bin bin
COPY functions functions
COPY lib lib
RUN node infra/build.js --no-types && npm prune --omit=dev --ignore-scripts

FROM node:20-slim
WORKDIR /opt/herdwick
COPY --from=build /opt/herdwick/package.json ./
COPY --from=build /opt/herdwick/node_modules node_modules
COPY --from=build /opt/herdwick/dist dist
# A number, as a kubelet cannot tell from a name that it is not root.
USER 1000
ENTRYPOINT ["node", "/opt/herdwick/dist/herdwick.js"]
