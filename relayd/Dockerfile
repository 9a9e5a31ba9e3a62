# From the repository's root: docker build -f relayd/Dockerfile .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOARCH=$TARGETARCH sh relayd/build-root.sh /out

FROM scratch
COPY --from=build /out/hesper-relay /usr/bin/hesper-relay
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV HESPER_RELAY_STATE_DIR=/data
VOLUME /data
EXPOSE 4767 4768
HEALTHCHECK --interval=30s --timeout=10s CMD ["/usr/bin/hesper-relay", "health"]
ENTRYPOINT ["/usr/bin/hesper-relay"]
CMD ["serve"]
