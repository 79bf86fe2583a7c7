# An image that runs `levin serve` on the CPU, for x86-64 and 64-bit Arm. docs/serving.md shows how to use it.

FROM debian:12-slim AS build
WORKDIR /src
# The packages come before the sources, so that a change to the sources does not install them again.
COPY scripts/deps scripts/
RUN scripts/deps packages
COPY . .
# How many files to compile at once. The default is one for each core.
ARG JOBS
RUN make CMAKE_FLAGS="-DLEVIN_BUILD_TESTS=OFF -DLEVIN_BUILD_EXAMPLES=OFF -DLEVIN_BUILD_BENCHMARKS=OFF"
RUN mkdir /opt/levin && tar -xf "$(packaging/make-tarball)" -C /opt/levin --strip-components=1

FROM debian:12-slim
# Any user may write to /cache, since a private model is served as the user who owns it.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -m 1777 /cache
COPY --from=build /opt/levin /opt/levin
COPY packaging/container/ /opt/levin/container/
# A clone that was made under a strict umask would leave these closed to the image's user.
RUN chmod -R a+rX /opt/levin/container
ENV PATH=/opt/levin/bin:/usr/local/bin:/usr/bin:/bin HF_HOME=/cache PORT=8080
# A volume, so that downloads work when the root is read-only.
VOLUME /cache
USER 65532:65532
EXPOSE 8080
# The port opens only when the model is ready, and a download may come first.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["/opt/levin/container/health"]
# Linux drops a signal that process 1 does not handle, and Levin handles SIGTERM only once it serves. So tini is process 1.
ENTRYPOINT ["tini", "--", "/opt/levin/container/start"]
