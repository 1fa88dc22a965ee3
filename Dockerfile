# Any image with Node 24 on its PATH. The build stage also needs npm, and exec hooks get whatever tools it has.
ARG BASE_IMAGE=docker.io/library/node:24-slim

# The bundle is plain JavaScript, so one build serves every architecture, with no emulation.
FROM --platform=$BUILDPLATFORM $BASE_IMAGE AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build

FROM $BASE_IMAGE
LABEL org.opencontainers.image.title="Rota" \
      org.opencontainers.image.description="Reboots Kubernetes nodes for OS updates without the applications noticing" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/package.json /src/LICENSE /opt/rota/
COPY --from=build /src/dist /opt/rota/dist
# The DaemonSet overrides this: the host's services answer only to uid 0.
USER 65532:65532
ENTRYPOINT ["node", "/opt/rota/dist/rota.js"]
