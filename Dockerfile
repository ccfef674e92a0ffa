# The cache mounts need BuildKit. Before Docker 23, set DOCKER_BUILDKIT=1.
FROM rust:1.95.0-slim-bookworm AS build
WORKDIR /build
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/build/target,sharing=locked \
    CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --bin seckill \
        --no-default-features --features service \
    && cp target/release/seckill /seckill

FROM debian:12.11-slim
# For rediss://
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /seckill /usr/local/bin/
COPY deploy/is-ready.sh /usr/local/bin/
USER 65532:65532
ENV SECKILL_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=2s --timeout=2s --retries=15 CMD ["bash", "/usr/local/bin/is-ready.sh"]
ENTRYPOINT ["seckill"]
CMD ["serve"]
